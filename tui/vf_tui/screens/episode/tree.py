"""An episode's tree: attempts, agents, turns, and the sub-agents under the cell that began them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from vf_engine.read.store.episode import EpisodeDetail, RecordedAttempt, RecordedRequest, Thread
from vf_tui.render.lines import Line, Span
from vf_tui.render.numbers import score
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


def ancestors(subject: Subject) -> Iterator[Subject]:
    while not isinstance(subject, RecordedAttempt):
        if isinstance(subject, RecordedRequest):
            subject = subject.thread
        else:
            subject = subject.caller or subject.trace.attempt
        yield subject


class EpisodeTree:
    def __init__(self, detail: EpisodeDetail) -> None:
        self.detail = detail
        self._folds: dict[Hashable, bool] = {}

    def fold(self, subject: Subject, folded: bool) -> None:
        self._folds[_key(subject)] = folded

    def is_folded(self, subject: Subject) -> bool:
        """What was abandoned, and each sub-agent, starts out folded."""
        if isinstance(subject, RecordedAttempt):
            return self._folds.get(_key(subject), subject.is_abandoned)
        if isinstance(subject, Thread):
            return self._folds.get(_key(subject), bool(subject.number or subject.trace.replacement))
        return self._folds.get(_key(subject), False)

    def reveal(self, subject: Subject) -> None:
        for ancestor in ancestors(subject):
            self.fold(ancestor, False)

    def nodes(self) -> list[Node]:
        attempts = self.detail.attempts
        roots: list[Subject] = [*attempts] if len(attempts) != 1 else _children(attempts[0])
        nodes: list[Node] = []

        def add(subjects: list[Subject], depth: int) -> None:
            for subject in subjects:
                children = _children(subject)
                nodes.append(Node(subject, depth, bool(children)))
                if children and not self.is_folded(subject):
                    add(children, depth + 1)

        add(roots, 0)
        return nodes

    def line(self, node: Node, _width: int) -> Line:
        subject = node.subject
        arrow = ("▸ " if self.is_folded(subject) else "▾ ") if node.has_children else "  "
        return [(" " * max(0, 2 * node.depth - 1) + arrow, "dim"), *_label(subject)]


def _key(subject: Subject) -> Hashable:
    if isinstance(subject, RecordedAttempt):
        return subject.ordinal
    place = Place(subject) if isinstance(subject, Thread) else Place(subject.thread, subject)
    return place.address


def _children(subject: Subject) -> list[Subject]:
    if isinstance(subject, RecordedAttempt):
        return [trace.root for trace in subject.traces]
    if isinstance(subject, Thread):
        return [*subject.requests]
    return [thread for tool in subject.tools for thread in tool.subagents]


def _label(subject: Subject) -> Line:
    if isinstance(subject, RecordedAttempt):
        return [(f"attempt {subject.ordinal} ", "strong"), _attempt_mark(subject)]
    if isinstance(subject, RecordedRequest):
        return _request_label(subject)
    if subject.number:
        return [(f"{subject.label} ", ""), thread_mark(subject)]
    trace = subject.trace
    reward = trace.outcome.reward if trace.outcome else None
    name = (f"{trace_name(trace)} ", "dim" if trace.is_abandoned else "strong")
    return [name, thread_mark(subject), ("" if reward is None else f" {score(reward)}", "")]


def _attempt_mark(attempt: RecordedAttempt) -> Span:
    if attempt.is_cancelled:
        return "⊘", "dim"
    if attempt.end is None:
        return "●", "live"
    return ("✓", "ok") if attempt.end.ok else ("✗", "bad")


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
    elif request.tools:
        line.append((f" {request.tools[0].start.name}", "dim"))
    return line
