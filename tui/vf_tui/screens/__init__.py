"""The screens: layout, keys and selection."""
