"""A whole run: its plan, its episodes, its folder and its steering."""
