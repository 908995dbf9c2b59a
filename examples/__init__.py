"""Programs and files to copy from."""
