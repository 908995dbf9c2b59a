"""This computer: its memory, its cores and its installed Hoistway."""
