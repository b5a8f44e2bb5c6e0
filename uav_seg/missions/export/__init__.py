"""Missions in each autopilot's own format."""
