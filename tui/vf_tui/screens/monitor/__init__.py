"""The monitor: a run's episodes, live or saved."""
