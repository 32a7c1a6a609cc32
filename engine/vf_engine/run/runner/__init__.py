"""A whole run: scheduling its episodes, admitting their calls, its folder and its steering."""
