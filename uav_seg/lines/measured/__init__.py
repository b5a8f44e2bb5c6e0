"""Supports and wires, from their returns."""
