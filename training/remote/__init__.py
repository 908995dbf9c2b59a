"""Training from outside simulators over TCP. docs/protocol.md is the specification."""
