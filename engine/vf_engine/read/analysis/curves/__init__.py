"""Figures of a run, step by step or over time.

`Bins` keeps a run's episodes in order along an `Axis`. A `Curve` says what to work out of one bin,
and `RunCurves` does that for the bins that have changed.
"""
