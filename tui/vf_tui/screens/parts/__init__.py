"""Sets of keys that several screens have: steering, marking and filtering."""
