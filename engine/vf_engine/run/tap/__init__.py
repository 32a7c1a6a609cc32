"""The tap: a recording proxy, which makes a run of any program's model calls."""
