"""Passes over a run's content, which are made a slice at a time between frames."""

from collections.abc import Iterator
from time import monotonic

from vf_engine.errors import InputError
from vf_engine.read.analysis.content.cache import Contents
from vf_engine.read.analysis.content.readings import TOOLS
from vf_engine.read.analysis.findings.leads import Finding, Subject
from vf_engine.read.analysis.scope import NOTHING, Needs, Scope
from vf_engine.read.reader import run_for
from vf_tui.rest import Rest

_UNASKED_SECONDS = 0.005
"""A slice of work that the user isn't waiting for."""
_MOST_ROWS_UNASKED = 20_000
_FIRST_COUNT_SECONDS = 5.0


class WantedReadings:
    """Those that the list's filter, order and columns need. They are kept level with the run."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self.version = 0
        """Rises whenever a pass ends."""
        self._needs = NOTHING
        self._job: Iterator[None] | None = None
        self._rest = Rest(times=4, at_least=0.5)

    def want(self, needs: Needs) -> None:
        if needs.readings != self._needs.readings:
            self._needs, self._job, self.problem = needs, None, None
            self._rest.end()

    def stop(self) -> None:
        """Dropping a pass ends any processes that it had started."""
        self._job = None

    def is_awaited(self, contents: Contents) -> bool:
        """Whether some have yet to be made for the first time."""
        return not (self.problem or all(map(contents.has, self._needs.readings)))

    def advance(self, scope: Scope, seconds: float) -> None:
        readings = self._needs.readings
        is_due = not (self.problem or all(map(scope.contents.is_current, readings)))
        if self._job is None and is_due and self._rest.is_over:
            self._job = self._work(scope)
        if self._job and run_for(seconds, self._job):
            self._job = None

    @property
    def is_working(self) -> bool:
        return self._job is not None

    def _work(self, scope: Scope) -> Iterator[None]:
        began = monotonic()
        try:
            yield from scope.contents.load(self._needs.readings)
        except (InputError, OSError) as error:
            self.problem = str(error)
        self.version += 1
        self._rest.after(began)


class Vigil:
    """Looks for what the user should hear of without asking: tool errors, and in a live run,
    findings. It takes a few percent of a core."""

    def __init__(self, now: float) -> None:
        self.tool_errors: int | None = None
        """Finished episodes that have one. In a large run, None until its tools are asked for."""
        self.are_tool_errors_inferred = False
        self.findings: list[Finding] | None = None
        self.is_paused = False
        self._tools: Iterator[None] | None = None
        self._tools_version = -1
        self._tools_rest = Rest(times=9, at_least=1.0)
        self._inquiry: Iterator[None] | None = None
        self._episodes_inquired = 0
        self._inquiry_rest = Rest(times=4, at_least=10.0)
        self._first_count = now + _FIRST_COUNT_SECONDS

    @property
    def is_starting(self) -> bool:
        return self._tools is not None and self.tool_errors is None and not self.is_paused

    def advance(self, scope: Scope, now: float) -> bool:
        """Returns whether there is something new to draw."""
        if self.is_paused:
            return False
        store = scope.store
        is_wanted = self.tool_errors is not None or scope.contents.has(TOOLS)
        if (
            (is_wanted or len(store.done) <= _MOST_ROWS_UNASKED)
            and self._tools is None
            and self._tools_version != store.order_version
            and (self._tools_rest.is_over or not store.is_live)
        ):
            self._tools = self._count_tool_errors(scope)
        if (
            (store.is_live or self._episodes_inquired)
            and self._inquiry is None
            and self._episodes_inquired != store.totals.episodes
            and (self._inquiry_rest.is_over or not store.is_live)
            and now >= self._first_count
        ):
            self._inquiry = self._count_findings(scope)
        if self._tools:
            if is_done := run_for(_UNASKED_SECONDS, self._tools):
                self._tools = None
            return is_done
        if self._inquiry and run_for(_UNASKED_SECONDS, self._inquiry):
            self._inquiry = None
            return True
        return False

    @property
    def is_working(self) -> bool:
        return bool(self._tools or self._inquiry)

    def stop(self) -> None:
        self._tools = self._inquiry = None

    def _count_tool_errors(self, scope: Scope) -> Iterator[None]:
        began, store = monotonic(), scope.store
        self._tools_version = store.order_version
        rows = [row for row in store.rows if row.status in ("ok", "failed")]
        try:
            yield from scope.contents.load([TOOLS], rows)
        except OSError:
            return
        finally:
            self._tools_rest.after(began)
        tools = scope.contents.values(TOOLS)
        failed = [some for row in rows if (some := [t for t in tools.get(row, ()) if t.errors])]
        self.tool_errors = len(failed)
        self.are_tool_errors_inferred = any(some[0].is_inferred for some in failed)

    def _count_findings(self, scope: Scope) -> Iterator[None]:
        # Imported here, since most runs are opened when they have ended.
        from vf_engine.read.analysis.findings.inquiry import Inquiry

        began, self._episodes_inquired = monotonic(), scope.store.totals.episodes
        try:
            self.findings = yield from Inquiry([Subject(scope, list(scope.store.rows))]).steps()
        except (InputError, OSError):
            self.findings = None
        self._inquiry_rest.after(began)
