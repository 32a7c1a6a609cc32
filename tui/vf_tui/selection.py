"""Which of a run's episodes are listed, and in what order."""

from collections.abc import Hashable, Sequence
from time import monotonic

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.columns import Column, sorted_rows
from vf_engine.read.analysis.field_types import NumberField, ReadNumber
from vf_engine.read.analysis.fields import number_field
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.scope import Scope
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
        self.sort_value: ReadNumber | None = None
        self.rows: Sequence[Row] = ()
        self.reward: float | None = None
        """Of the rows that a filter left."""
        self.version = 0
        self.is_stale = False
        self._asked: Hashable = None
        self._seen: Hashable = None
        self._rest = Rest(times=9)

    @property
    def needs_measurements(self) -> bool:
        try:
            terms = parse(self.text)
        except InputError:
            terms = self.terms
        sort = self._sort_field
        return bool(sort and sort.needs.measurements) or filters.needs(terms).measurements

    @property
    def _sort_field(self) -> NumberField | None:
        return number_field(self.sort) if self.sort and self.sort != "status" else None

    def sort_by(self, name: str | None) -> None:
        """In the direction that suits the field. None is the order that the run opened in."""
        self.sort = name
        field = self._sort_field
        self.descending = not field.lowest_first if field else name is None

    def add_terms(self, text: str) -> None:
        """The new terms take the place of any on the same names."""
        added = parse(text)
        self.drop(*(term.name for term in added))
        self.text = f"{self.text} {spelled(added)}".strip()

    def drop(self, *names: str) -> None:
        self.text = spelled(term for term in self.terms if term.name not in names)

    def value_of(self, name: str) -> str | None:
        chosen = (t.value for t in self.terms if (t.name, t.sign, t.negated) == (name, ":", False))
        return next(chosen, None)

    def forget_rows(self) -> None:
        """They were of a run that is gone."""
        self.rows, self.reward, self._asked = (), None, None

    def note_new_measurements(self) -> None:
        """They can change what a filter or an order gives, though no row has moved."""
        self._seen = None

    def refresh(self, scope: Scope, has_measurements: bool, is_loading: bool) -> None:
        store, began = scope.store, monotonic()
        asked = self.text, self.sort, self.descending, scope.notes.version, has_measurements
        # Fields such as `idle` change with time alone.
        second = int(scope.now) if store.is_live and (self.terms or self.sort) else None
        seen = store.order_version, store.is_live, is_loading, second
        self.is_stale = (asked, seen) != (self._asked, self._seen)
        if not self.is_stale or (asked == self._asked and not self._rest.is_over):
            return
        self._asked, self._seen, self.is_stale = asked, seen, False
        self.version += 1
        self._rest.end()
        if self.needs_measurements and not has_measurements:
            return
        rows: Sequence[Row] = store.rows
        if store.is_live and not is_loading:
            # Running, longest first; then ended, latest first; then queued.
            rows = [*store.running.values(), *reversed(store.done.values()), *store.queued.values()]
        if (made := store.started.derivation) and made.kind != "fork" and not is_loading:
            rows = sorted(rows, key=lambda row: not (row.has_changed or row.has_diverged))
        self.rows = self._sorted(self._filtered(rows, scope), scope)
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
            self.reward = mean([score for row in rows if (score := row.score) is not None])
        return rows

    def _sorted(self, rows: Sequence[Row], scope: Scope) -> Sequence[Row]:
        try:
            self.sort_value = field.reader(scope) if (field := self._sort_field) else None
        except InputError:
            self.sort = self.sort_value = None
        return (
            sorted_rows(rows, Column.named(self.sort), scope, descending=self.descending)
            if self.sort
            else rows
        )
