"""Laser pulses against shapes."""
