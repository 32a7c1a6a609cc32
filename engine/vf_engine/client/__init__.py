"""The HTTP path to an OpenAI-compatible chat endpoint."""
