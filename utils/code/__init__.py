"""A user's code as text, which can be stored and sent to other machines without pickling."""
