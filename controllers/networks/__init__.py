"""The built-in networks. Each is written once, for NumPy's arrays or JAX's, and imports no JAX."""
