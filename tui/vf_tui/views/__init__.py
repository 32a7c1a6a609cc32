"""What each screen and tab says, as lines and blocks built from the store."""
