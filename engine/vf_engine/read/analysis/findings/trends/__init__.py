"""What changes as training goes on, and from which step.

`habits` tests what episodes do, and `drifts` tests the run's figures. Both go by `changes`.
"""
