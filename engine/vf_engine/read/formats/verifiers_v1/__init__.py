"""The traces of verifiers v1."""
