"""Agents of one's own. docs/guides/own-agent.md explains them."""
