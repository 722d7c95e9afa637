"""From starting points to biclusters: rows for the columns and columns for the rows, in turn."""
