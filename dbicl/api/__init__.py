"""The public calls: open the input, then call a method."""
