"""Training from outside simulators over TCP. docs/reference/protocol.md is the specification."""
