"""The path of every model call, on any engine: admission, sending, retries and recording."""
