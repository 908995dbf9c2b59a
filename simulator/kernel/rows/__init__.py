"""The inputs of the networks, in two layouts."""
