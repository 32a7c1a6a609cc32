"""Searching every message of a run."""
