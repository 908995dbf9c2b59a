"""The compiled kernel. docs/model.md states the rules that it implements."""
