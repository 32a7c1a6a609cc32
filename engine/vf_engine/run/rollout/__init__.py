"""One agent at work: its conversation, tools, requests, stops and scoring."""
