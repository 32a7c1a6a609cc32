"""Reading what verifiers and prime-rl saved. Nothing here writes."""
