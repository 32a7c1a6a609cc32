"""Starting runs, for commands and screens alike."""
