"""Outputs that appear whole, and harm no other job's or user's files."""
