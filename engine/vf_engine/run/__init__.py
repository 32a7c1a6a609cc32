"""The running half: it plays episodes, and reports them as events."""
