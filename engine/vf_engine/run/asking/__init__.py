"""Having a model answer one question about each episode of a run."""
