"""Where wires may hang that were not measured."""
