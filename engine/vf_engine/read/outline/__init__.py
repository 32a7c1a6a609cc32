"""What is shown of an episode, and in what order. Every rendering of an episode walks this."""
