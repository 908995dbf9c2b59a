"""The kernel under up and down buttons. docs/buttons.md has its rules."""
