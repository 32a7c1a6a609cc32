"""Runs and episodes as text, for commands and files. The caller sanitises it."""
