"""The roles of a training run, as ordinary classes, and what runs them on Ray."""
