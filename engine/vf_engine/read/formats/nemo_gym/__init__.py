"""The rollouts that NeMo Gym collects."""
