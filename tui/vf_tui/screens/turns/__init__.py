"""Mean reward by the turn that an episode was forked at."""
