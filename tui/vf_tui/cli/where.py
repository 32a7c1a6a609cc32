"""Picking some of a run's episodes, by `--where` or by name."""

from argparse import ArgumentParser
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.columns import Column
from vf_engine.read.analysis.fields import namesake
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import NOTHING, Needs, Scope
from vf_engine.read.analysis.terms import Term, parse
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row
from vf_tui.cli.output import warn

_FILTERS = """\
FILTER is terms joined by spaces, all of which must hold; -TERM negates one:
  status:failed  stop:max_turns  agent:judge  error:429  cause:timeout  group:all-fail
  reward<0.5  turns>10  tokens>20k  time>2m  task:3,4  step>=100  kind:eval  env:NAME
  PART>0  METRIC<=3  retried  truncated  compacted  scored  starred  noted  note:TEXT
  said:"give up"  thought:/hmm+/  prompt:WORD  result:WORD  called:TOOL  toolerror[:TYPE]  looped
  data.PATH:VALUE  info.PATH>3  name:VALUE  label.NAME:yes  toolcalls>5  reply_chars>2k
  in a training run:  trained  advantage<0  staleness>2  lag>1
  in a replay, a rescore or a fork:  changed  diverged  change<0  was>0.5  forked_at>3"""


def add_where(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--where", metavar="FILTER", action="append", help=help)
    parser.epilog = _FILTERS


def selected(
    reader: RunReader, where: list[str] | None, needs: Needs = NOTHING
) -> tuple[Sequence[Row], Scope]:
    """`needs` are met too, in the same pass over the run."""
    scope = Scope.of(reader)
    terms = prepared("--where", where, scope, needs)
    with blaming("--where"):
        return filters.select(scope.store.rows, terms, scope), scope


def prepared(
    flag: str, texts: list[str] | None, scope: Scope, needs: Needs = NOTHING
) -> list[Term]:
    """A flag's terms, with all that they need read. Raises InputError."""
    with blaming(flag):
        terms = parse(" ".join(texts or ()))
        finish((needs | filters.needs(terms)).meet(scope))
    if blind_spot := filters.blind_spot(terms, scope):
        warn(f"{flag}: {blind_spot}")
    return terms


@contextmanager
def blaming(flag: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None


def add_columns(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--column", metavar="FIELD", action="append", default=[], help=help)


def named_columns(flag: str, names: Iterable[str | None]) -> tuple[list[Column], Needs]:
    """Raises InputError."""
    with blaming(flag):
        columns = [Column.named(name) for name in names if name is not None]
        return columns, filters.needs(column.term for column in columns)


def warn_of_namesakes(names: Iterable[str], scope: Scope) -> None:
    for said in filter(None, (namesake(name, scope) for name in names)):
        warn(said)


def named_rows(reader: RunReader, typed: str) -> list[Row]:
    """Raises InputError."""
    store = reader.store
    if rows := store.find(typed):
        return rows
    example = f"; its ids look like {store.rows[0].id}" if store.rows else ""
    raise InputError(f"{reader.shown} has no episode {typed!r}{example}")
