"""Two rollouts beside each other."""
