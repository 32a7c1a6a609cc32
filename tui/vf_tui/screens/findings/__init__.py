"""What stands out in a run."""
