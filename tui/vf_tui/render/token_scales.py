"""The figures that tokens can be marked by. Each band has a glyph as well as a colour."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import exp, inf, log
from operator import attrgetter
from typing import NamedTuple

from vf_engine.read.store.tokens import Token
from vf_tui.render.lines import Line, fitting, joined
from vf_tui.render.numbers import UNKNOWN
from vf_tui.render.panels import Entry, Panel
from vf_tui.render.safe import clean_line


class Band(NamedTuple):
    below: float
    glyph: str
    """It is drawn under the token."""
    ink: str
    words: str


NO_FIGURE = Band(inf, " ", "dim", "none")


@dataclass(frozen=True)
class Scale:
    name: str
    read: Callable[[Token], float | None]
    bands: Sequence[Band]
    """From the lowest values up."""
    oddest: str = "largest"
    """What to call the tokens whose figures are furthest from 0."""

    def band(self, token: Token) -> Band:
        value = self.read(token)
        return NO_FIGURE if value is None else next(b for b in self.bands if value < b.below)

    def legend(self) -> Line:
        parts: list[Line] = [
            [(b.glyph.strip() and f"{b.glyph} ", b.ink), (b.words, b.ink)] for b in self.bands
        ]
        return [(f"{self.name}  ", "key"), *joined(parts, ("  ", ""))]


SCALES = (
    Scale(
        "logprob",
        attrgetter("logprob"),
        (
            Band(log(0.02), "█", "bad", "under 2%"),
            Band(log(0.15), "▓", "warn", "15%"),
            Band(log(0.5), "▒", "accent", "50%"),
            Band(log(0.9), "░", "live", "90%"),
            Band(inf, "·", "", "likelier"),
        ),
        oddest="least likely",
    ),
    Scale(
        "advantage",
        attrgetter("advantage"),
        (
            Band(-1e-9, "-", "bad", "below 0"),
            Band(1e-9, "·", "", "0"),
            Band(inf, "+", "ok", "above 0"),
        ),
    ),
    Scale(
        "loss mask",
        attrgetter("in_loss"),
        (Band(0.5, " ", "dim", "unmarked: masked out"), Band(inf, "▀", "live", "in the loss")),
        oddest="in the loss",
    ),
    Scale(
        "entropy",
        attrgetter("entropy"),
        (
            Band(0.1, "·", "", "under 0.1"),
            Band(0.5, "░", "live", "0.5"),
            Band(1.0, "▒", "accent", "1"),
            Band(2.0, "▓", "warn", "2"),
            Band(inf, "█", "bad", "more"),
        ),
    ),
    Scale(
        "trainer − sampler",
        attrgetter("gap"),
        (
            Band(-0.5, "▼", "bad", "under -0.5"),
            Band(-0.1, "-", "warn", "-0.1"),
            Band(0.1, "·", "", "0.1"),
            Band(0.5, "+", "live", "0.5"),
            Band(inf, "▲", "accent", "more"),
        ),
    ),
)


def shown_text(text: str) -> str:
    """A token must take some room, to be pointed at."""
    return clean_line(text.replace("\r", "␍").replace("\n", "↵").replace("\t", "→")) or "◌"


def _named(text: str | None, id: int | None) -> str:
    if text is not None:
        return f'"{shown_text(text)}"'
    return "no text" if id is None else f"id {id}"


def _chance(logprob: float | None) -> str:
    if logprob is None:
        return UNKNOWN
    percent = 100 * exp(min(0.0, logprob))
    return (
        f"{percent:.3g}%"
        if percent >= 0.1
        else f"{percent:.1g}%"
        if percent >= 0.001
        else "<0.001%"
    )


def token_lines(token: Token, position: int, count: int) -> list[Line]:
    """Its figures."""
    head: list[Line] = [
        [(_named(token.text, token.id), "strong")],
        [(f"{position + 1:,} of {count:,}", "dim")],
    ]
    if token.text is not None and token.id is not None:
        head.append([("id ", "dim"), (str(token.id), "")])
    if token.in_loss is not None:
        head.append([("in the loss" if token.in_loss else "masked out", "dim")])
    if token.logprob is not None:
        head.append([("logprob ", "dim"), (f"{token.logprob:z.3f} ({_chance(token.logprob)})", "")])
    figures = {
        "advantage": token.advantage,
        "entropy": token.entropy,
        "trainer's logprob": token.trainer_logprob,
        "gap": token.gap,
    }
    saved = joined(
        [(f"{n} ", "dim"), (f"{v:z.3f}", "")] for n, v in figures.items() if v is not None
    )
    return [joined(head), *filter(None, [saved])]


def alternatives_line(token: Token, width: int) -> Line:
    """As many of the likeliest as fit."""
    parts: list[Line] = [
        [
            (_named(each.text, each.id), "key" if each.text == token.text else ""),
            (f" {_chance(each.logprob)}", "dim"),
        ]
        for each in token.alternatives
    ]
    return fitting([*enumerate(parts)], width)


def alternatives_panel(token: Token, most: int) -> Panel:
    entries = [
        Entry(
            _named(each.text, each.id) + (" ◂" if each.text == token.text else ""),
            [_chance(each.logprob)],
            None if each.logprob is None else exp(min(0.0, each.logprob)),
            ink="live" if each.text == token.text else "dim",
        )
        for each in token.alternatives[:most]
    ]
    return Panel("What it could have said", entries)
