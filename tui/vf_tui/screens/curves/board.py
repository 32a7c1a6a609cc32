"""What the curves screen shows, worked out between frames."""

from collections.abc import Callable, Iterator
from time import monotonic

from vf_engine.read.analysis import filters
from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.curves.charts import (
    Chart,
    RunCurves,
    default_curves,
    joined,
    overlaid,
    run_names,
)
from vf_engine.read.analysis.fields import measure_names
from vf_engine.read.analysis.findings.leads import Finding, Subject
from vf_engine.read.analysis.scope import MEASUREMENTS
from vf_engine.read.analysis.terms import Term, parse
from vf_engine.read.reader import run_for
from vf_tui.preferences import remember, remembered
from vf_tui.render.charts import worth_room
from vf_tui.rest import Rest
from vf_tui.screens.common.job import Job
from vf_tui.watched import Watched

_SKETCH_SECONDS = 0.05
_LOADING_SECONDS = 2.0
"""Between drawings of a run that is still being read."""
_SMALL_RUN = 20_000
_MOST_PARTS = 6


class Board:
    def __init__(
        self, runs: list[Watched], show: Callable[[list[Chart], Axis], None], names: list[str]
    ) -> None:
        """Without `names`, the curves are those last chosen for the env, or the usual ones."""
        self.runs: list[Watched] = []
        self.where = ""
        self.trends: list[Finding] | None = None
        self.is_sketch = False
        """The charts are from a trainer's index, and not yet from its episodes."""
        self.wanted = set(names)
        """Curves that are drawn even if they show nothing, since the user asked for them."""
        self._show = show
        self._key = f"curves of {runs[0].store.started.env}"
        self._names = names or remembered(self._key)
        self._curves: list[RunCurves] = []
        self._sketching: Iterator[None] | None = None
        self._charting = Job(runs[0], Rest(times=29, at_least=0.4))
        self._trending: Job | None = None
        self.overlay(runs)

    @property
    def names(self) -> list[str]:
        return self._names or default_curves([run.reader for run in self.runs])

    def choose(self, names: list[str], *, for_good: bool = True) -> None:
        self._names = names
        if for_good:
            remember(self._key, names)

    def overlay(self, runs: list[Watched]) -> None:
        kept = {curves.reader: curves for curves in self._curves}
        self.runs, readers = runs, [run.reader for run in runs]
        self._curves = [kept.get(reader) or RunCurves(reader, "") for reader in readers]
        for curves, name in zip(self._curves, run_names(readers), strict=True):
            curves.name = name
        self._sketching = self._sketch()

    @property
    def is_sketching(self) -> bool:
        """Nothing else should be read meanwhile."""
        return self._sketching is not None

    @property
    def is_loading(self) -> bool:
        return not all(run.reader.is_caught_up for run in self.runs)

    @property
    def is_busy(self) -> bool:
        is_trending = bool(self._trending and self._trending.is_busy)
        return self.is_sketching or self.is_loading or self._charting.is_busy or is_trending

    @property
    def trend_problem(self) -> str | None:
        return self._trending.problem if self._trending else None

    def advance(self) -> None:
        if self._sketching:
            if run_for(_SKETCH_SECONDS, self._sketching):
                self._sketching = None
            return
        for run in self.runs[1:]:
            run.vigil.is_paused = True
            run.advance()
        seen: object = [
            (run.store.order_version, run.labels.version, run.reader.trainer.metrics_stamp())
            for run in self.runs
        ]
        if self.is_loading:
            seen = monotonic() // _LOADING_SECONDS
        restarts = tuple(run.reader.restarts for run in self.runs)
        asked = (
            tuple(self._names),
            len(self.wanted),
            self.where,
            tuple(self.runs),
            restarts,
            self.is_loading,
        )
        self._charting.advance(asked, repr(seen), self._chart)
        if not (self.is_loading or self._charting.is_busy) and self.runs[0].store.has_steps:
            self._advance_trends()

    def _sketch(self) -> Iterator[None]:
        for run in self.runs:
            if not (run.reader.is_caught_up or run.reader.trainer.sketch):
                yield from run.reader.trainer.read_sketch()

    def _chart(self) -> Iterator[None]:
        for run in self.runs:
            yield from run.reader.trainer.read_metrics()
        where, axis = parse(self.where), Axis.of([run.store for run in self.runs])
        is_sketch = self.is_loading and not where and bool(self.runs[0].reader.trainer.sketch)
        scopes = [(curves, run.scope) for curves, run in zip(self._curves, self.runs, strict=True)]
        charts = []
        for name in self.names:
            if is_sketch and not any(name in run.reader.trainer.metrics for run in self.runs):
                charts.append(joined(name, [curves.sketch(name) for curves in self._curves]))
            else:
                charts.append((yield from overlaid(scopes, name, axis, where)))
            yield
        if not (self.is_loading or self._names or self.runs[0].store.totals.scored):
            # A format may save several parts and no total.
            scope = self.runs[0].scope
            yield from MEASUREMENTS.meet(scope)
            kinds = [each.kind for each in scope.measures if each.kind != "phase"]
            named = sorted(
                zip(measure_names(scope), kinds, strict=True), key=lambda n: n[1] != "reward"
            )
            for place, (name, _) in enumerate(named[:_MOST_PARTS]):
                charts.insert(place, (yield from overlaid(scopes, str(Term(name)), axis, where)))
        self.is_sketch = is_sketch
        self._show(worth_room(charts, self.wanted), Axis("step") if is_sketch else axis)

    def _advance_trends(self) -> None:
        run = self.runs[0]
        if self._trending is None:
            times = 4 if len(run.store.rows) < _SMALL_RUN else 29
            self._trending = Job(run, Rest(times=times, at_least=1.0))
        asked = self.where, run.reader.restarts
        if self._trending.is_new(asked):
            self.trends = None
        self._trending.advance(asked, (run.store.totals.episodes, run.labels.version), self._find)

    def _find(self) -> Iterator[None]:
        # Imported here, so that the charts don't wait for it.
        from vf_engine.read.analysis.findings.inquiry import Inquiry

        where, scope = parse(self.where), self.runs[0].scope
        yield from filters.needs(where).meet(scope)
        rows = filters.select([*scope.store.rows], where, scope)
        self.trends = yield from Inquiry([Subject(scope, rows, where)]).trends()
