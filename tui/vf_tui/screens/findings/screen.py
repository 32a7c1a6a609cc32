"""Findings, each of which opens its episodes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from textual import on
from textual.app import ComposeResult

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.findings.leads import Finding, Subject
from vf_engine.read.analysis.terms import parse
from vf_tui.keys import bind
from vf_tui.render.blocks import Block, Drawn, note
from vf_tui.render.export_choice import ExportChoice
from vf_tui.render.findings import (
    Side,
    basis_text,
    filter_line,
    finding_line,
    findings_text,
    side_lines,
    sides_of,
)
from vf_tui.render.lines import Line
from vf_tui.render.numbers import counted
from vf_tui.rest import Rest
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.dialogs import TextDialog
from vf_tui.screens.common.job import Job
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.common.sharing import copy
from vf_tui.screens.parts.exporting import Exporting, choice_where
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.page_view import PageView

_WARNINGS = ("env", "trend")
_WHAT_NEXT = (
    "From the list of episodes you can still read two rollouts of a task side by side, group by a "
    "field, or ask a model about every transcript."
)


class FindingsScreen(RunScreen):
    BINDINGS = [
        bind("escape,h,left,F", "dismiss", "Back", name="back"),
        bind("slash", "where", "Look only at the episodes that pass a filter", name="filter"),
        bind("c", "slices", "Hold one slice of the run against another"),
        *Exporting.BINDINGS,
        bind("y", "copy", "Copy the findings"),
    ]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = "FindingsScreen PageView { height: 1fr; }"

    def __init__(
        self,
        runs: list[Watched],
        where: str,
        list_episodes: Callable[[Watched], None] | None = None,
        slices: tuple[str, str] = ("", ""),
    ) -> None:
        """Of one run, or of how two differ. `list_episodes` shows a run whose filter has been
        set. Without it, the screen under this one does."""
        super().__init__(runs[0])
        self._runs, self._where, self._list_episodes = runs, where, list_episodes
        self._slices = slices
        self._job = Job(runs[0], Rest(times=3, at_least=5.0))
        self._progress: Callable[[], str] = str
        self._findings: list[Finding] = []
        self._sides: list[list[Side]] = []
        self._basis = ""
        self._view = PageView()
        self.parts = [Exporting(runs[0], self._to_export)]
        self._bars = [
            Bar(lambda width: [title_line(self.watched.reader, "Findings", width)], paper="bar"),
            Bar(self._subject),
            self.footer(),
        ]

    def compose(self) -> ComposeResult:
        title, subject, footer = self._bars
        yield from (title, subject, self._view, footer)

    def hints(self) -> Iterator[Hint]:
        if (block := self._view.block) and block.opens:
            yield from (("activate", "episodes"), ("export", "share"))
        yield from (("dismiss", "back"), ("where", "filter"), ("slices", "two slices"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in ("slices", "export") or len(self._runs) == 1

    def _subject(self, _width: int) -> list[Line]:
        a, b = self._slices
        found = len(self._findings)
        said = counted(found, "finding") + ", strongest first" * (found > 1) if found else ""
        if a or len(self._runs) > 1:
            said = f"How {a} differs from {b or 'the rest'}" if a else "How the two runs differ"
        if self._job.is_busy:
            said = self._progress()
        return [[(f" {said}", "dim"), (f" · where {self._where}" if self._where else "", "warn")]]

    @property
    def is_busy(self) -> bool:
        return self._job.is_busy or super().is_busy

    def advance(self) -> None:
        super().advance()
        asked = self._where, self._slices
        if self._job.is_new(asked):
            self._view.show([], fresh=True)
        seen = [(run.store.totals.episodes, run.labels.version) for run in self._runs]
        if self.watched.reader.is_caught_up and self._job.advance(asked, tuple(seen), self._work):
            self._show()
        for bar in self._bars:
            bar.redraw()

    def _work(self) -> Iterator[None]:
        # Imported here, so that opening a run doesn't wait for it.
        from vf_engine.read.analysis.findings.inquiry import Inquiry

        where, a, b = map(parse, (self._where, *self._slices))
        subjects = []
        for run in self._runs:
            self._progress, scope = run.reading_words, run.scope
            yield from filters.needs([*where, *a, *b]).meet(scope)
            subjects.append(Subject(scope, filters.select([*run.store.rows], where, scope), where))
        inquiry = Inquiry.into_slices(subjects[0], a, b or None) if a else Inquiry(subjects)
        self._progress = lambda: inquiry.progress
        findings, sides = (yield from inquiry.steps()), []
        for finding in findings:
            sides.append([] if self._runs[1:] else (yield from sides_of(finding, subjects[0])))
        self._findings, self._sides = findings, sides
        self._basis = basis_text(inquiry.sample, len(self._findings))
        if not (where or a or self._runs[1:]):
            self.watched.vigil.findings = self._findings

    def _show(self) -> None:
        if self._job.problem:
            self._view.show([note("problem", self._job.problem, "bad")])
            return
        blocks = [*map(self._block, self._findings, self._sides), note("basis", self._basis)]
        if not self._findings and self.watched.store.totals.episodes:
            blocks.append(note("next", _WHAT_NEXT))
        self._view.show(blocks)

    def _block(self, finding: Finding, sides: list[Side]) -> Block:
        found = filter_line(finding, names_run=len(self._runs) > 1)
        is_warning = finding.kind in _WARNINGS
        return Block(
            (finding.filter, finding.text.partition(":")[0]),
            [("! " if is_warning else "", "warn"), *finding_line(finding)],
            Drawn(lambda _layout, width: [*side_lines(sides, width), found]),
            bar="warn" if is_warning else "live",
            opens=finding,
        )

    @on(PageView.Moved)
    def _moved(self) -> None:
        self.redraw_footer()

    @on(PageView.Opened)
    def _chosen(self, event: PageView.Opened) -> None:
        finding = event.target
        assert isinstance(finding, Finding)
        run = next(each for each in self._runs if each.reader.shown == finding.run)
        run.selection.text = finding.filter
        if self._list_episodes:
            self._list_episodes(run)
        else:
            self.dismiss()

    def _ask(self, label: str, text: str, hint: str, take: Callable[[str], None]) -> None:
        def entered(typed: str | None) -> None:
            if typed is not None:
                take(typed.strip())
                self.wake()

        self.app.push_screen(TextDialog(label, text, hint, parse), entered)

    def action_where(self) -> None:
        def take(text: str) -> None:
            self._where = text

        self._ask("filter", self._where, "such as kind:train · empty for every episode", take)

    def action_slices(self) -> None:
        def take_first(a: str) -> None:
            def take_second(b: str) -> None:
                self._slices = a, b
                if a == self._where:
                    self._where = ""

            if a:
                self._ask("against", self._slices[1], "a filter · empty for the rest", take_second)
            else:
                self._slices = "", ""

        hint = "a filter, such as step<20 · empty for no slices"
        self._ask("slice", self._slices[0] or self._where, hint, take_first)

    def _to_export(self) -> ExportChoice:
        """The finding under the cursor, or else all that was looked at."""
        if self._job.is_busy and not self._basis:
            raise InputError("The findings are still being worked out.")
        finding = self._view.block.opens if self._view.block else None
        where = finding.filter if isinstance(finding, Finding) else self._where
        return replace(
            choice_where(self.watched, where),
            findings=(self._findings, self._basis),
            sides=self._sides,
        )

    def action_copy(self) -> None:
        copy(self.app, f"{findings_text(self._findings)}\n{self._basis}".strip(), "the findings")
