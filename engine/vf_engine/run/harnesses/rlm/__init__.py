"""The `rlm` harness: an agent whose one tool is a Python kernel that can start sub-agents."""
