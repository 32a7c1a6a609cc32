"""A run's curves, and one task across its steps."""
