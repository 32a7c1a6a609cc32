"""An episode token by token."""
