"""The training and evaluation runs of prime-rl."""
