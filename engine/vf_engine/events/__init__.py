"""What a run reports: typed events, the bus that carries them and the journal that keeps them."""
