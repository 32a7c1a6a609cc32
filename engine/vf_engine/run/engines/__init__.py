"""Who plays an episode: our own engine, or verifiers."""
