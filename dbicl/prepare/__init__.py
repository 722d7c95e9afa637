"""From the user's values to what the searches read."""
