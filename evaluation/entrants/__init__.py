"""Who races: controllers by name, stored policies and tuned ETD."""
