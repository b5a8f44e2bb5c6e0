"""Inspection missions from a survey: viewpoints, legs, and the air that they may use."""
