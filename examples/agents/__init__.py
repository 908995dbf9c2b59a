"""Agents of one's own. docs/your-own-agent.md explains them."""
