"""Starting a run from the one on screen: choosing, agreeing, and waiting for it to load."""
