"""A run's episodes, grouped by task."""
