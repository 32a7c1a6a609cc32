"""What a viewer knows: a fold of a run's events, with no UI in it."""
