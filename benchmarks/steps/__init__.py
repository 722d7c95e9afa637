"""The inputs of the sweep, and each public step beside the bare library calls that do its work."""
