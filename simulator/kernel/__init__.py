"""The compiled kernel. docs/reference/model.md states the rules that it implements."""
