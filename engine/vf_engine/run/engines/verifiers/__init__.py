"""Playing an unmodified verifiers env on verifiers itself. Only this package imports it."""
