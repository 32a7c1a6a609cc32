"""Reading a run of any format into a store."""
