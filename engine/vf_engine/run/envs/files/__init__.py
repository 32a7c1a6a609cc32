"""Reading a file of tasks: its rows, and what their columns mean."""
