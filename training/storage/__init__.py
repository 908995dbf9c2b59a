"""The formats of a run's settings and checkpoints."""
