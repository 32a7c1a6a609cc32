"""A module for each command, with its flags and help. `table` lists them."""
