"""The three searches, as recipes."""
