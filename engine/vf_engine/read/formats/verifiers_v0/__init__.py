"""The results of verifiers 0.1."""
