"""What comes too near the conductors."""
