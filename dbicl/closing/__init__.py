"""From candidates to a short, significant list. Shared by all methods."""
