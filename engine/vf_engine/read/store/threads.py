"""Sorting an observed trace's requests into threads, and finding its compactions.

The links that a harness declares decide. Without any, the shape of the graph does, and what is
found that way is marked as inferred.
"""

from dataclasses import dataclass, field

from vf_engine.events.messages import text_of
from vf_engine.read.store.echoes import Echoes
from vf_engine.read.store.graph import Graph, Step

_RECENT_THREADS = 32
"""How many are asked whether a fresh conversation continues from their summary."""


@dataclass(eq=False)
class Strand:
    """A thread, before it has events."""

    number: int
    inferred: bool = False
    steps: list[Step] = field(default_factory=list)


class Threads:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.root = Strand(0)
        self.called_by: dict[Step, list[Strand]] = {}
        self.summaries: dict[Step, Step | None] = {}
        """Each request for a summary, with the request that went on from it, if one did."""
        self._count = 1
        self._strand_of: dict[Step, Strand] = {}
        self._holder: dict[int, Strand] = {}
        """For each message, the thread that first held it."""
        self._recent: dict[Strand, None] = {}
        self._continued = _continued(graph)
        for step in graph.steps.values():
            self._place(step)

    @property
    def compactions(self) -> int:
        return sum(resumed is not None for resumed in self.summaries.values())

    def _place(self, step: Step) -> None:
        fresh, holder = [], None
        for number in self._graph.back_from(step.tip):
            if holder := self._holder.get(number):
                break
            fresh.append(number)
        strand = self._declared(step) or self._inferred(step, fresh, holder)
        self._note_repeat(step, strand)
        strand.steps.append(step)
        self._strand_of[step] = strand
        self._recent.pop(strand, None)
        self._recent[strand] = None
        for number in fresh if step.reply is None else [*fresh, step.reply]:
            # Every thread may open with the same system prompt.
            if self._graph.message(number)["role"] != "system":
                self._holder[number] = strand

    def _declared(self, step: Step) -> Strand | None:
        # Links can form cycles, so only those to earlier requests are followed.
        links = {kind: other for kind, other in step.links.items() if other in self._strand_of}
        if "compaction_attempt" in step.links:
            self.summaries[step] = None
        if summary := links.get("compaction"):
            self.summaries[summary] = step
        for kind in ("compaction", "compaction_attempt", "continuation"):
            if kind in links:
                return self._strand_of[links[kind]]
        return self._subagent(links["subagent_call"]) if "subagent_call" in links else None

    def _inferred(self, step: Step, fresh: list[int], holder: Strand | None) -> Strand:
        graph = self._graph
        if any(graph.message(number)["role"] == "assistant" for number in fresh):
            # The harness rewrote its history.
            return holder or self.root
        if not graph.has_links and (summary := self._summary_behind(step, fresh)):
            strand = self._strand_of[summary]
            for earlier in reversed(strand.steps):
                if earlier.tip != summary.tip:
                    break
                self.summaries[earlier] = None
            self.summaries[summary] = step
            return strand
        if holder is None and fresh and (caller := self._waiting_caller()):
            return self._subagent(caller, inferred=True)
        return holder or self.root

    def _summary_behind(self, step: Step, fresh: list[int]) -> Step | None:
        """A compaction starts a shorter conversation, in which a user quotes the last reply."""
        graph = self._graph
        for strand, _ in zip(reversed(self._recent), range(_RECENT_THREADS), strict=False):
            last = strand.steps[-1]
            if (
                last.tip is not None
                and last.reply is not None
                and last.reply not in self._continued
                and graph.depths[last.tip] > graph.depths[step.tip]
                and graph.message(last.tip)["role"] == "user"
                and (said := text_of(graph.message(last.reply)).strip())
                and any(said in text_of(graph.message(number)) for number in fresh)
            ):
                return last
        return None

    def _waiting_caller(self) -> Step | None:
        """The root's last request, if it called a tool and the root went on, or still may."""
        last = self.root.steps[-1] if self.root.steps else None
        if last is None or last.reply is None:
            return None
        goes_on = last.reply in self._continued or self._graph.end is None
        return last if goes_on and self._graph.message(last.reply).get("tool_calls") else None

    def _subagent(self, caller: Step, inferred: bool = False) -> Strand:
        strand = Strand(self._count, inferred)
        self._count += 1
        self.called_by.setdefault(caller, []).append(strand)
        return strand

    def _note_repeat(self, step: Step, strand: Strand) -> None:
        """A harness that compacts, and asks again what was just answered, rejected a summary."""
        graph, last = self._graph, strand.steps[-1] if strand.steps else None
        if (
            not graph.has_links
            and graph.start.spec is not None
            and graph.start.spec.compacts
            and last is not None
            and last.reply is not None
            and step.tip is not None
            and last.tip == step.tip
            and graph.depths[step.tip] > 2
            and graph.message(step.tip)["role"] == "user"
        ):
            self.summaries.setdefault(last, None)
            self.summaries[step] = None


def _continued(graph: Graph) -> set[int | None]:
    """The messages that another follows, be it from the harness's copy of them."""
    echoes, replies = Echoes(), {step.reply for step in graph.steps.values()}
    for number, added in graph.messages.items():
        echoes.add(number, added.parent, added.message, is_reply=number in replies)
    parents = {added.parent for added in graph.messages.values()}
    return parents | {echoes.originals.get(parent) for parent in parents}
