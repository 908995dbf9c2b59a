"""The networks, and acting and learning with them in JAX."""
