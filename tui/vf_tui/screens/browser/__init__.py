"""The browser: the runs under some folders."""
