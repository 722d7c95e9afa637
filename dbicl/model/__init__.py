"""The matrix, the results, shared options and errors."""
