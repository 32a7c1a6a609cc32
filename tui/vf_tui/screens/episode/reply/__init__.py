"""Playing by hand: writing the replies of the model `human`."""
