"""The demo: a real environment, and a scripted endpoint to run it against."""
