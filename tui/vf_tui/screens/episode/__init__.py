"""One episode: its tree and its tabs."""
