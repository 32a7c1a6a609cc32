"""A run's settings, from flags and files to validated models."""
