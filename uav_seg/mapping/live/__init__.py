"""The parts of the map that is built in flight."""
