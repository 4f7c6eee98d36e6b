"""Selecting: which objects enter the memory, which must be said, and how each is spoken."""
