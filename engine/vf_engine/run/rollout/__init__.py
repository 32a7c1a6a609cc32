"""One agent at work on our own engine: its conversation, tools, turns, stops and scoring."""
