"""Playing episodes in other processes, so that no env's code can hang or crash the run."""
