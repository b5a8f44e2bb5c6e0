"""Kernels for the networks' layers."""
