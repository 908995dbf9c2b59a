"""A scenario's building and cars as the arrays that the kernel reads."""
