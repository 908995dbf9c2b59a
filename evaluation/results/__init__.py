"""A race's figures, and their tables."""
