"""A run's statistics."""
