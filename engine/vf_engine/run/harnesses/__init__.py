"""Harnesses: the programs that drive an agent's conversation."""
