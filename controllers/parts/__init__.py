"""What an agent is made of and has learned from, as plain values that need no JAX."""
