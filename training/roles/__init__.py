"""The roles of a run, as ordinary classes. They know nothing of where they run."""
