"""The base class of envs, and those that are built in."""
