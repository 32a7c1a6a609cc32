"""An episode's tree: attempts, agents, turns, and the sub-agents under the cell that began them."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from vf_engine.read.analysis.turn_summaries import TurnSummaries
from vf_engine.read.store.recorded import RecordedAttempt, RecordedRequest, Thread
from vf_tui.render.lines import Line, Span, width_of
from vf_tui.render.marks import CANCELLED, FAILED, RUNNING
from vf_tui.render.numbers import score
from vf_tui.render.turn_lines import turn_line
from vf_tui.screens.episode.places import Place, thread_mark, trace_name

Subject = RecordedAttempt | Thread | RecordedRequest


@dataclass(frozen=True)
class Node:
    subject: Subject
    depth: int = field(default=0, compare=False)
    has_children: bool = field(default=False, compare=False)

    @property
    def place(self) -> Place | None:
        subject = self.subject
        if isinstance(subject, RecordedAttempt):
            return Place(subject.traces[0].root) if subject.traces else None
        return Place(subject) if isinstance(subject, Thread) else Place(subject.thread, subject)


class EpisodeTree:
    def __init__(self, summaries: Callable[[], TurnSummaries]) -> None:
        self._summaries = summaries
        self._folds: dict[Hashable, bool] = {}

    def fold(self, subject: Subject, folded: bool) -> None:
        self._folds[_key(subject)] = folded

    def is_folded(self, subject: Subject) -> bool:
        """What was abandoned, each sub-agent, and each stretch of repeats starts out folded."""
        if isinstance(subject, RecordedAttempt):
            return self._folds.get(_key(subject), subject.is_abandoned)
        if isinstance(subject, Thread):
            return self._folds.get(_key(subject), bool(subject.number or subject.trace.replacement))
        return self._folds.get(_key(subject), bool(self._stretch(subject)))

    def _stretch(self, request: RecordedRequest) -> list[RecordedRequest]:
        """The repeats that it is one of. The first of them holds the others."""
        return self._summaries().repeats(request.thread).get(request, [])

    def ancestors(self, subject: Subject) -> Iterator[Subject]:
        while not isinstance(subject, RecordedAttempt):
            if isinstance(subject, RecordedRequest):
                stretch = self._stretch(subject)
                subject = stretch[0] if stretch and stretch[0] is not subject else subject.thread
            else:
                subject = subject.caller or subject.trace.attempt
            yield subject

    def _children(self, subject: Subject) -> list[Subject]:
        if isinstance(subject, RecordedAttempt):
            return [trace.root for trace in subject.traces]
        if isinstance(subject, Thread):
            repeats = self._summaries().repeats(subject)
            return [each for each in subject.requests if repeats.get(each, [each])[0] is each]
        if stretch := self._stretch(subject):
            return [*stretch[1:]] if stretch[0] is subject else []
        return [thread for tool in subject.tools for thread in tool.subagents]

    def reveal(self, subject: Subject) -> None:
        for ancestor in self.ancestors(subject):
            self.fold(ancestor, False)

    def nodes(self) -> list[Node]:
        attempts = self._summaries().detail.attempts
        roots: list[Subject] = [*attempts] if len(attempts) != 1 else self._children(attempts[0])
        nodes: list[Node] = []

        def add(subjects: list[Subject], depth: int) -> None:
            for subject in subjects:
                children = self._children(subject)
                nodes.append(Node(subject, depth, bool(children)))
                if children and not self.is_folded(subject):
                    add(children, depth + 1)

        add(roots, 0)
        return nodes

    def line(self, node: Node, width: int, full: float) -> Line:
        """`full` is the run's full reward."""
        subject = node.subject
        arrow = ("▸ " if self.is_folded(subject) else "▾ ") if node.has_children else "  "
        line: Line = [(" " * max(0, 2 * node.depth - 1) + arrow, "dim"), *_label(subject, full)]
        if not isinstance(subject, RecordedRequest) or subject.compaction:
            return line
        summaries, is_closed = self._summaries(), node.has_children and self.is_folded(subject)
        repeats = [*map(summaries.of, self._stretch(subject))] if is_closed else []
        return [
            *line,
            (" ", ""),
            *turn_line(summaries.of(subject), width - width_of(line), repeats),
        ]


def _key(subject: Subject) -> Hashable:
    if isinstance(subject, RecordedAttempt):
        return subject.ordinal
    place = Place(subject) if isinstance(subject, Thread) else Place(subject.thread, subject)
    return place.address


def _label(subject: Subject, full: float) -> Line:
    if isinstance(subject, RecordedAttempt):
        return [(f"attempt {subject.ordinal} ", "strong"), _attempt_mark(subject)]
    if isinstance(subject, RecordedRequest):
        return _request_label(subject)
    if subject.number:
        return [(f"{subject.label} ", ""), thread_mark(subject)]
    trace = subject.trace
    reward = trace.outcome.reward if trace.outcome else None
    name = (f"{trace_name(trace)} ", "dim" if trace.is_abandoned else "strong")
    return [name, thread_mark(subject, full), ("" if reward is None else f" {score(reward)}", "")]


def _attempt_mark(attempt: RecordedAttempt) -> Span:
    if attempt.is_cancelled:
        return CANCELLED
    if attempt.end is None:
        return RUNNING
    return ("", "") if attempt.end.ok else FAILED


def _request_label(request: RecordedRequest) -> Line:
    line: Line = [(request.label, "")]
    if request.compaction:
        line = [(f"⇲ summary {request.compaction.ordinal}.{request.ordinal}", "accent")]
        if request.verdict:
            line.append((" ✗", "bad") if request.verdict.rejection else (" ✓", "ok"))
    if len(request.calls) > 1:
        line.append((f" ↻{len(request.calls) - 1}", "warn"))
    if request.event.unprepared is not None:
        line.append((" ✎", "accent"))
    last = request.calls[-1] if request.calls else None
    if request.divergence:
        line.append((" ≠", "warn"))
    if request.waits_for_a_person:
        line.append((" ?", "accent"))
    elif request.thread.is_open and (last is None or last.end is None):
        line.append((" ●", "live"))
    elif request.result is None and not request.verdict:
        line.append((" ✗", "bad"))
    return line
