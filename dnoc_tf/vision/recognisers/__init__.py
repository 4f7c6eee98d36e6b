"""Sources of names that need no detector: lists of names, and example photos."""
