"""What is kept of a flight: its log, its bag and its picture."""
