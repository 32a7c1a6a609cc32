"""Rows of conversations: chat data sets, ShareGPT, TRL's completions and verl's dumps."""
