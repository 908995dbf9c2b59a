"""Grid searches."""
