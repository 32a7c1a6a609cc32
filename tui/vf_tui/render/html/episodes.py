"""An episode as a fold, with a fold for each turn. Each has an address."""

import re
from collections.abc import Callable, Iterator, Sequence

from vf_engine.events.messages import Message
from vf_engine.read.analysis.examples import message_test
from vf_engine.read.analysis.labels import Label, LabelSet, Quote
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.terms import Term
from vf_engine.read.analysis.turn_summaries import TurnSummary
from vf_engine.read.outline.episodes import Outline
from vf_tui.render.activity import row_state
from vf_tui.render.episode_parts import Part, Passage, Remark, Section, episode_parts, task_parts
from vf_tui.render.gists import Gist
from vf_tui.render.html.contents import Contents
from vf_tui.render.html.markup import Child, Html, inked, joined, link, tag
from vf_tui.render.labels import label_line
from vf_tui.render.marks import MEANINGS, episode_mark
from vf_tui.render.message_blocks import arguments_text, is_long, starts_folded
from vf_tui.render.numbers import counted, score
from vf_tui.render.turn_lines import start_of, turn_line

MOST_CHARS = 40_000
"""Of one message. A longer one loses its middle."""
_MOST_IMAGE_CHARS = 2_000_000
_MOST_OPEN_EPISODES = 3
_MOST_OPEN_TURNS = 8
_GIST_CHARS = 160
_ENDING_CELLS = 48
_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+=*")
"""No other kind is drawn: an SVG may hold a script, and a URL would be fetched."""
_ROLES = ("system", "user", "assistant", "tool")


class EpisodeFold:
    def __init__(self, outline: Outline, gist: Gist, contents: Contents) -> None:
        self._row, self._gist = outline.row, gist
        self._contents, self._scope = contents, contents.scope
        self._turns = outline.detail.main_trace.root.turns if outline.detail.main_trace else None
        self._task = [*task_parts(outline)]
        self._parts = [*episode_parts(outline, contents.choice.turns)]
        self._matches = message_test(contents.terms)

    def link(self, terms: Sequence[Term] = ()) -> Html:
        """To the first turn that shows what the terms ask for, or else to the episode."""
        shows = message_test(terms)
        turn = _turn_with(self._parts, lambda each: bool(each.message and shows(each.message)))
        words = self._mark(), f" {self._row.id}", f" · {turn.title}" if turn else ""
        return link(self._anchor(turn), words)

    def _anchor(self, turn: Section | None) -> str:
        return f"{self._row.id}-{turn.key}" if turn else self._row.id

    def _mark(self) -> Html:
        glyph, ink = mark = episode_mark(self._scope.store, self._row)
        return tag(f"span.mark.{ink}", glyph, title=MEANINGS[mark])

    def steps(self) -> Steps[Html]:
        row, scope, body = self._row, self._scope, []
        if note := scope.notes.text(row):
            hidden = self._contents.hidden(note)
            body.append(tag("div.said.note", tag("div.label", "note"), _text(hidden)))
        body += (self._label(*each) for each in scope.labels.of(row))
        body += yield from self._laid_out([*self._task, *self._parts])
        parts = self._summary(), tag("div.body", body)
        is_open = len(self._contents.examples) <= _MOST_OPEN_EPISODES
        return tag("details.episode", parts, id=row.id, open=is_open)

    def _summary(self) -> Html:
        row, scope = self._row, self._scope
        step = row.cohort.step if row.cohort else None
        figures = (
            "★" if scope.notes.is_starred(row) else "",
            "noted" if scope.notes.text(row) else "",
            "" if step is None else f"step {step}",
            counted(self._turns, "turn") if self._turns else "",
        )
        ending = row_state(scope.store, row, scope.now, _ENDING_CELLS, self._gist)
        return tag(
            "summary",
            tag("span.id", self._mark(), " ", row.id),
            tag("span.reward", score(row.reward)),
            tag("span.task", self._gist.task[:_GIST_CHARS]),
            tag("span.ending", inked(ending)),
            tag("span.figures", " · ".join(filter(None, figures))),
        )

    def _label(self, answers: LabelSet, label: Label) -> Html:
        hidden = self._contents.hidden
        quotes = [
            tag("li", tag("q", hidden(each.text)), " ", self._source(each)) for each in label.quotes
        ]
        return tag(
            "div.said.note",
            tag("div.label", inked(label_line(answers, label))),
            tag("p.dim", hidden(answers.question.text)),
            _text(hidden(label.reason)) if label.reason else None,
            quotes and tag("ul", quotes),
        )

    def _source(self, quote: Quote) -> Html | None:
        if quote.message is None:
            return tag("span.bad", "✗ not in the transcript")
        turn = _turn_with(self._parts, lambda each: each.number == quote.message)
        return link(self._anchor(turn), turn.title) if turn else None

    def _laid_out(self, parts: Sequence[Part]) -> Steps[list[Html]]:
        turns = [part for part in parts if isinstance(part, Section) and part.kind == "turn"]
        pieces = []
        for part in parts:
            if isinstance(part, Remark):
                pieces.append(tag(f"p.remark.{part.ink}", _shortened(part.text)))
            elif isinstance(part, Passage):
                pieces.append(self._passage(part))
            elif part.kind == "turn":
                is_open = len(turns) <= _MOST_OPEN_TURNS or part is turns[0] or part is turns[-1]
                pieces.append((yield from self._turn(part, is_open)))
            else:
                inner = yield from self._laid_out(part.parts)
                is_open = part.kind != "subagent" and not part.is_abandoned
                pieces.append(
                    tag(f"details.{part.kind}", tag("summary", part.title), inner, open=is_open)
                )
        return pieces

    def _turn(self, turn: Section, is_open: bool) -> Steps[Html]:
        inner = yield from self._laid_out(turn.parts)
        passages = [part for part in turn.parts if isinstance(part, Passage)]
        matches = any(map(self._is_match, passages))
        assert turn.node is not None
        gist = turn_line(TurnSummary(turn.node.detail, turn.node.request), _GIST_CHARS)
        summary = tag(
            "summary",
            tag("b", turn.title),
            tag("span.flag", "matches") if matches else None,
            tag("span.gist", inked(gist)),
            tag("a.address", "link", href=f"#{self._anchor(turn)}", title="A link to this turn"),
        )
        yield
        return tag("details.turn", summary, inner, id=self._anchor(turn), open=is_open or matches)

    def _is_match(self, passage: Passage) -> bool:
        return bool(passage.message and self._matches(passage.message))

    def _passage(self, passage: Passage) -> Html:
        message, is_match = passage.message, self._is_match(passage)
        role = message.role if message and message.role in _ROLES else "data"
        classes = (
            f"said.{role}.{'failed' if passage.has_failed else ''}.{'match' if is_match else ''}"
        )
        body = joined(_message(message) if message else _text(passage.text))
        label = f"✗ {passage.label}" if passage.has_failed else passage.label
        is_folded = starts_folded(role, passage.text) if message else is_long(passage.text)
        if not (is_folded or passage.is_aside):
            return tag(f"div.{classes}", tag("div.label", _shortened(label)), body)
        gist = tag("span.gist", start_of(passage.text)[:_GIST_CHARS])
        summary = tag("summary", tag("span.label", label), gist)
        return tag(f"details.{classes}", summary, body, open=is_match)


def _message(message: Message) -> Iterator[Html]:
    if reasoning := message.reasoning:
        summary = tag("summary", "reasoning", tag("span.gist", start_of(reasoning)[:_GIST_CHARS]))
        yield tag("details.thought", summary, _text(reasoning), open=not is_long(reasoning))
    if message.text or not (reasoning or message.tool_calls):
        yield _text(message.text)
    for url in message.images:
        if len(url) <= _MOST_IMAGE_CHARS and _IMAGE.fullmatch(url):
            yield tag("img", src=url, alt="An image in the message")
    for call in message.tool_calls:
        yield tag("div.call", tag("div.label", f"→ {call.name}"), _text(arguments_text(call)))


def _text(text: str) -> Html:
    return tag("pre", _shortened(text.strip("\n"))) if text else tag("pre.dim", "(empty)")


def _shortened(text: str) -> Child:
    if (extra := len(text) - MOST_CHARS) <= 0:
        return text
    gap = f"{extra:,} characters are left out here. The Markdown export has them all."
    return text[: MOST_CHARS // 2], tag("span.gap", gap), text[-MOST_CHARS // 2 :]


def _turn_with(parts: Sequence[Part], test: Callable[[Passage], bool]) -> Section | None:
    """The first, and in an abandoned attempt only if no other has one."""
    sections = (part for part in parts if isinstance(part, Section))
    for section in sorted(sections, key=lambda section: section.is_abandoned):
        passages = (part for part in section.parts if isinstance(part, Passage))
        if section.kind == "turn" and any(map(test, passages)):
            return section
        if inner := _turn_with(section.parts, test):
            return inner
    return None
