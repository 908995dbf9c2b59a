"""What surrounds a batch as it is stepped: the controller's view, and riders to step through."""
