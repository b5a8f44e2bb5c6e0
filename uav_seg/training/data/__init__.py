"""The scenes that networks learn from."""
