"""What really happens in a building: the truth, which no controller sees."""
