"""The roles of a run, as ordinary classes. They know nothing of where they run.

A role imports JAX only when it is made, so a process that holds none of those roles never loads it.
"""
