"""The built-in envs and tasksets."""
