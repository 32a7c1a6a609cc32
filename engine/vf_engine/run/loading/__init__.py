"""From raw settings to a config, with the classes that its ids name."""
