"""Picking some of a run's episodes, by `--where` or by name."""

import math
import time
from argparse import ArgumentParser
from collections.abc import Sequence

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.notes import Notes
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row
from vf_tui.cli.output import warn

_FILTERS = """\
FILTER is terms joined by spaces, all of which must hold; -TERM negates one:
  status:failed  stop:max_turns  agent:judge  error:429  cause:timeout  group:all-fail
  reward<0.5  turns>10  tokens>20k  time>2m  task:3,4  step>=100  kind:eval  env:NAME
  PART>0  METRIC<=3  retried  truncated  compacted  scored  starred  noted  note:TEXT
  in a replay, a rescore or a fork:  changed  diverged  change<0  was>0.5  forked_at>3"""


def add_where(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--where", metavar="FILTER", action="append", help=help)
    parser.epilog = _FILTERS


def selected(
    reader: RunReader, where: list[str] | None, *, measured: bool = False
) -> tuple[Sequence[Row], Scope]:
    store = reader.store
    scope = Scope(store, time.time() if store.is_live else store.last_time, Notes(reader))
    try:
        terms = filters.parse(" ".join(where or ()))
        if measured or any(term.needs_measurements for term in terms):
            reader.measure(math.inf)
        if blind_spot := filters.blind_spot(terms, scope):
            warn(f"--where: {blind_spot}")
        return filters.select(store.rows, terms, scope), scope
    except InputError as error:
        raise InputError(f"--where: {error}") from None


def named_rows(reader: RunReader, typed: str) -> list[Row]:
    """Raises InputError."""
    store = reader.store
    if rows := store.find(typed):
        return rows
    example = f"; its ids look like {store.rows[0].id}" if store.rows else ""
    raise InputError(f"{reader.shown} has no episode {typed!r}{example}")
