"""What a controller can know of a building, and the plans that follow from it."""
