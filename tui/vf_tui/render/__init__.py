"""Runs and episodes as lines, blocks and text. Nothing here imports Textual."""
