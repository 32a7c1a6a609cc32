"""Widgets on the Line API: they draw only the lines that are on screen."""
