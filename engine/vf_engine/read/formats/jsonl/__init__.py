"""Reading files of JSON lines, which may be compressed, damaged or still growing."""
