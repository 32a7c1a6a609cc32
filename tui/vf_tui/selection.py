"""Which of a run's episodes are listed, and in what order."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from math import fsum
from time import monotonic

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.columns import Column, Values, sorted_rows
from vf_engine.read.analysis.fields import PATTERNS
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.scope import Needs, Scope
from vf_engine.read.analysis.terms import Term, parse, spelled
from vf_engine.read.store.rows import Row
from vf_tui.rest import Rest


class Selection:
    def __init__(self) -> None:
        self.text = ""
        self.terms: list[Term] = []
        """The last ones that made sense, while `text` is being typed."""
        self.problem: str | None = None
        self.sort: str | None = None
        self.descending = True
        self.columns: list[str] = []
        """Those that the user added."""
        self.readers: dict[Column, Callable[[Row], Values]] = {}
        """Of those, and of the one that it is sorted by, where this run has them."""
        self.is_ready = True
        """False while the run is still being read for the filter or the order."""
        self.rows: Sequence[Row] = ()
        self.reward: float | None = None
        self.other_reward: float | None = None
        """Of the rows that a filter left, and of the rest."""
        self.version = 0
        self.is_stale = False
        self._asked: Hashable = None
        self._seen: Hashable = None
        self._rest = Rest(times=9)

    @property
    def needs(self) -> Needs:
        return self._needs_to_list | filters.needs(each.term for each in self._wanted_columns())

    @property
    def _needs_to_list(self) -> Needs:
        """Rows are listed without waiting for the other columns."""
        sort = [each.term for each in self._wanted_columns() if each.name == self.sort]
        with suppress(InputError):
            return filters.needs([*parse(self.text), *sort])
        return filters.needs([*self.terms, *sort])

    def _wanted_columns(self) -> list[Column]:
        names = dict.fromkeys([*self.columns, *filter(None, [self.sort])])
        return [column for column in map(Column.named, names) if column.problem is None]

    def sort_by(self, name: str | None) -> None:
        """In the direction that suits the field. None is the order that the run opened in."""
        self.sort = name
        self.descending = name is None or not Column.named(name).is_lowest_first

    def add_terms(self, text: str) -> None:
        """The new terms take the place of any on the same names."""
        added = parse(text)
        self.drop(*(term.name for term in added if term.name not in PATTERNS))
        self.text = f"{self.text} {spelled(added)}".strip()

    def drop(self, *names: str) -> None:
        self.text = spelled(term for term in self.terms if term.name not in names)

    def value_of(self, name: str) -> str | None:
        chosen = (t.value for t in self.terms if (t.name, t.sign, t.negated) == (name, ":", False))
        return next(chosen, None)

    def forget_rows(self) -> None:
        """They were of a run that is gone."""
        self.rows, self.reward, self.readers, self._asked = (), None, {}, None

    def note_new_values(self) -> None:
        """They can change what a filter or an order gives, though no row has moved."""
        self._seen = None

    def refresh(self, scope: Scope, is_met: Callable[[Needs], bool], is_loading: bool) -> None:
        store, began, is_ready = scope.store, monotonic(), is_met(self._needs_to_list)
        columns = [column for column in self._wanted_columns() if is_met(column.needs)]
        names = tuple(column.name for column in columns)
        asked = self.text, self.sort, self.descending, names, scope.notes.version, is_ready
        # Fields such as `idle` change with time alone.
        second = int(scope.now) if store.is_live and (self.terms or self.sort) else None
        seen = store.order_version, store.is_live, is_loading, second, scope.labels.version
        self.is_stale = (asked, seen) != (self._asked, self._seen)
        if not self.is_stale or (asked == self._asked and not self._rest.is_over):
            return
        self._asked, self._seen, self.is_stale = asked, seen, False
        self.version += 1
        self._rest.end()
        self.is_ready = is_ready
        if not is_ready:
            # Any was of the text as it stood a few letters ago.
            self.problem = None
            return
        rows: Sequence[Row] = store.rows
        if store.is_live and not is_loading:
            # Running, longest first; then ended, latest first; then queued.
            rows = [*store.running.values(), *reversed(store.done.values()), *store.queued.values()]
        if (made := store.started.derivation) and made.kind != "fork" and not is_loading:
            rows = sorted(rows, key=lambda row: not (row.has_changed or row.has_diverged))
        self.rows = self._sorted(self._filtered(rows, scope), columns, scope)
        self.rest(began)

    def rest(self, began: float) -> None:
        """After work on the rows that began then."""
        self._rest.after(began)

    def _filtered(self, rows: Sequence[Row], scope: Scope) -> Sequence[Row]:
        try:
            terms = parse(self.text)
            rows, self.terms, self.problem = filters.select(rows, terms, scope), terms, None
        except InputError as error:
            self.problem = str(error)
            try:
                rows = filters.select(rows, self.terms, scope)
            except InputError:
                self.terms = []
        if self.terms:
            scores = [score for row in rows if (score := row.score) is not None]
            totals = scope.store.totals
            others = totals.scored - len(scores)
            rest = (totals.reward or 0.0) * totals.scored - fsum(scores)
            self.reward = mean(scores)
            self.other_reward = round(rest / others, 9) if others > 0 else None
        return rows

    def _sorted(self, rows: Sequence[Row], columns: list[Column], scope: Scope) -> Sequence[Row]:
        self.readers = {}
        for column in columns:
            with suppress(InputError):
                self.readers[column] = column.reader(scope)
        if (sort := next((each for each in self.readers if each.name == self.sort), None)) is None:
            self.sort = None
            return rows
        return sorted_rows(rows, sort, scope, descending=self.descending)
