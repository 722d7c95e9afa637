"""What a search returns, and how it shows itself."""
