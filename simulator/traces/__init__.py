"""Passenger lists: reading them as people save them, and using them as traffic."""
