"""Generated places, and their true shapes."""
