"""Starting a new run, or resuming an old one."""
