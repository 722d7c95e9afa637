"""Each module is a suite, and each function marked with ``@part`` gives one table."""
