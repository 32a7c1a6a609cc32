"""Reading our own runs."""
