"""The reading half: from the files of a run to its rows, episodes and figures."""
