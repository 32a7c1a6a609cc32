"""The tabs of an episode, a module each."""
