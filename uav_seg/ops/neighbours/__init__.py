"""Searches among points and boxes."""
