"""An episode's tokens: finding them, spelling them, and the figures that they can be shown by."""
