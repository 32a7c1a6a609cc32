"""Speaking to model servers: HTTP, streams, and the dialect of each API."""
