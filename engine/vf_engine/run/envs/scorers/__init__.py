"""Reading an answer or a verdict out of a reply, and comparing it."""
