"""What a cloud's shapes say of its unit, and of which way is up."""
