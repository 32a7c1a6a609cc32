"""Scoring a saved episode again, with no agent, tool or hook of the env running."""
