"""Means, percentiles and pass rates."""

from collections.abc import Sequence
from math import comb, fsum, isclose

PASS_MARK = 0.5
"""A reward of at least this is a pass, as in verifiers."""


def difference(value: float, base: float) -> float:
    """0 where the two differ only by rounding."""
    return 0.0 if isclose(value, base, abs_tol=1e-15) else value - base


def mean(values: Sequence[float]) -> float | None:
    return fsum(values) / len(values) if values else None


def percentile(ordered: Sequence[float], share: float) -> float:
    """Interpolated between the two nearest values."""
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * part


def pass_rates(rollouts: int, passes: int, k: int) -> tuple[float, float]:
    """The unbiased chances that any, and that all, of k rollouts pass."""
    draws = comb(rollouts, k)
    return 1 - comb(rollouts - passes, k) / draws, comb(passes, k) / draws


def share(some: int, total: int) -> str:
    """Never 0% of some, nor 100% of less than all."""
    part = some / total
    return (
        f"{part:.0%}"
        if part in (0, 1) or 0.01 <= part <= 0.99
        else f"{min(max(part, 0.001), 0.999):.1%}"
    )
