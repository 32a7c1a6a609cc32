"""The terminal UI and the `vf-tui` command."""
