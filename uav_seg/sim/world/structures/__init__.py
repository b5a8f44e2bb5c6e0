"""Generators of the things that stand in a world."""
