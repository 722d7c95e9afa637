"""Reading matrices; storing and exporting results."""
