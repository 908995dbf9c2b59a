"""Where the roles run, and what replaces one that fails."""
