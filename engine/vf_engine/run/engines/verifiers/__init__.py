"""Playing an unmodified verifiers env on verifiers itself."""
