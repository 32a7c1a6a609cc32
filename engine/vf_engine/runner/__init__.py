"""Playing a run: its episodes, their agents, and each agent's rollouts."""
