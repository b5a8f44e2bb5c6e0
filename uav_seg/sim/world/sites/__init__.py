"""The layouts that `make_world` knows by name."""
