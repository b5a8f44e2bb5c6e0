"""The parts of the map that is built from a file."""
