"""Starting points for a search, and nothing else."""
