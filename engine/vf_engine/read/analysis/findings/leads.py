"""What a finder is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from vf_engine.read.analysis.scope import Scope
from vf_engine.read.analysis.terms import Term
from vf_engine.read.store.rows import Row

Kind = Literal["reward", "slices", "env", "trend"]


@dataclass(eq=False)
class Subject:
    """The episodes of one run that are looked at."""

    scope: Scope
    rows: Sequence[Row]
    terms: Sequence[Term] = ()
    """The filter that chose them."""


@dataclass
class Slice:
    name: str
    rows: set[Row]
    terms: Sequence[Term] = ()


class Trend(NamedTuple):
    text: str
    onset: int
    """A step."""
    before: float
    after: float
    reward: float | None
    other_reward: float | None
    """Of its episodes and of the rest, since the onset."""
    first: str | None
    """The id of its first episode since then."""
    curve: str
    """The one that shows it."""


@dataclass
class Lead:
    """A finding that has yet to be counted over the whole run."""

    kind: Kind
    terms: list[Term]
    strength: float
    """In standard deviations. A plain fact has `FACT_STRENGTH`, and up to 1 more, unless it
    must come first."""
    describe: Callable[[set[Row]], str | Trend | None]
    """From the rows that the terms find. None if, given those, it doesn't hold."""
    also: list[str] = field(default_factory=list)
    subject: Subject | None = None
    """Of two runs, the one whose episodes it leads to."""


FACT_STRENGTH = 3.0


class Finding(Struct, frozen=True):
    kind: Kind
    text: str
    filter: str
    episodes: int
    """How many the filter finds."""
    also: list[str]
    """Other filters that find much the same episodes."""
    run: str
    # The rest are those of a `Trend`.
    onset: int | None = None
    before: float | None = None
    after: float | None = None
    reward: float | None = None
    other_reward: float | None = None
    first: str | None = None
    curve: str | None = None


def figure(value: float) -> str:
    return f"{value:z.2f}" if value == 0 or 0.005 <= abs(value) < 1000 else f"{value:,.4g}"
