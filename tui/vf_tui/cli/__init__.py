"""The `vf-tui` command and its plain-text output."""
