"""Having a model answer a question about each episode."""
