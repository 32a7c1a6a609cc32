"""Keeping keys and other secrets out of what is saved and shown."""
