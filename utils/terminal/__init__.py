"""What the commands show in a terminal, and how they end."""
