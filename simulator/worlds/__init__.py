"""The kernel's worlds as Python sees them: their arrays, and what may be read of them."""
