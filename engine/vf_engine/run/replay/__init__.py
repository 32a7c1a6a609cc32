"""Playing a saved run again: replays, rescores and forks, and recovering cut-off episodes."""
