"""What the formats of other programs share: one reader, and the parts that feed it."""
