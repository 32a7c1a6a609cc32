"""Questions about runs, answered once for both the screens and the commands."""
