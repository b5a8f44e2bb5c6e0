"""Moving things in the scans: where they are, and where they are going."""
