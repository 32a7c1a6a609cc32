"""`demo --training`: a scripted training run, written as prime-rl would write it."""
