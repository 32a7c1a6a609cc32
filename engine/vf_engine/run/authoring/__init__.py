"""The classes that an environment is written with."""
