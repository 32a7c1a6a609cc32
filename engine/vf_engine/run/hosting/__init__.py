"""An env that is loaded, and playing the episodes that a run hands it, in any process."""
