"""The logs of Inspect, as `.eval` archives or as JSON."""
