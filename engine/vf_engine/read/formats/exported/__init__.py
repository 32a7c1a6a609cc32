"""What `export --format jsonl` writes."""
