"""Harbor's jobs and trials, and the ATIF trajectories that its agents write."""
