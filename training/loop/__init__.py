"""A run under way: what is asked of the workers, in which order, and until when."""
