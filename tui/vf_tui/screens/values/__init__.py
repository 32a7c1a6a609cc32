"""A run's episodes, grouped by any field."""
