"""From candidates to a short list: significance, merging and choice."""
