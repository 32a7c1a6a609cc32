"""The page: a run's totals, findings, charts, labels and notes, and then some of its episodes."""

import shlex
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib.metadata import version
from time import gmtime, strftime

from vf_engine import jsonio
from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.examples import spread
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.outline.episodes import Outline
from vf_engine.read.store.rows import Row
from vf_tui.render.export_choice import ExportChoice
from vf_tui.render.findings import filter_line, finding_line, reward_sides
from vf_tui.render.gists import Gists
from vf_tui.render.html.charts import curve_cards, outcomes_bar, panel_card, side_bars
from vf_tui.render.html.contents import Contents, Found, gathered
from vf_tui.render.html.document import document
from vf_tui.render.html.episodes import EpisodeFold
from vf_tui.render.html.markup import Child, Html, inked, joined, link, tag
from vf_tui.render.labels import agreement_text, answer_text, counts_text
from vf_tui.render.marks import MEANINGS, episode_mark
from vf_tui.render.numbers import counted, score
from vf_tui.render.outcomes import Outcomes
from vf_tui.render.overview import overview_panels
from vf_tui.render.run_text import reward_text, summary_rows
from vf_tui.render.workers_panel import workers_panel

MOST_BYTES = 15_000_000
"""Of transcripts, unless the user says how many they want. More is too much to mail."""
_LINKS_A_FINDING = 6
_MOST_NOTES = 500
_STEP_SECONDS = 0.01
_HOW_CHOSEN = (
    "They were not drawn at random. Any with a star or a note were taken first, then some of each "
    "finding and some that failed, and then a spread from the lowest reward to the highest."
)
_NOT_FACTS = ("run", "reward", "folder", "to try")
"""Rows of the summary that the page has elsewhere, or that are no use without the run."""


def html_page(
    choice: ExportChoice, scope: Scope, on_problem: Callable[[str], None] | None = None
) -> Steps[str]:
    """Raises InputError or OSError."""
    page = _Page((yield from gathered(choice, scope)))
    yield from page.read_episodes(on_problem)
    return (yield from page.steps())


class _Page:
    def __init__(self, contents: Contents) -> None:
        self._contents, self._choice, self._scope = contents, contents.choice, contents.scope
        self._store, self._reader = contents.scope.store, contents.scope.contents.reader
        self._folds: dict[Row, EpisodeFold] = {}
        self._transcripts: dict[Row, Html] = {}

    def read_episodes(self, on_problem: Callable[[str], None] | None) -> Steps[None]:
        gists, size = Gists(self._reader), 0
        for row in self._contents.examples:
            if size > MOST_BYTES and not (self._choice.most or self._choice.is_named):
                break
            episode = self._reader.episode(row)
            while not episode.is_caught_up:
                episode.catch_up(_STEP_SECONDS)
                yield
            if episode.detail.problem and on_problem:
                on_problem(f"{row.id}: {episode.detail.problem}")
            outline = Outline(self._store, row, episode.detail)
            fold = self._folds[row] = EpisodeFold(outline, gists.of(row), self._contents)
            self._transcripts[row] = yield from fold.steps()
            size += len(self._transcripts[row])
            yield

    def steps(self) -> Steps[str]:
        sections: dict[str, Child] = {}
        for title, parts in (
            ("Findings", self._findings),
            ("Curves", self._curves),
            ("Statistics", self._statistics),
            ("Labels", self._labels),
            ("Notes", self._notes),
            ("Episodes", self._episodes),
        ):
            if body := [*parts()]:
                sections[title] = tag("section", tag("h2", title), body, id=title.lower())
            yield
        main = tag("main", self._header(), self._subject(), sections.values(), self._footer())
        places = (link(title.lower(), title) for title in sections)
        navigation = tag("nav", tag("div", link("top", tag("b", self._name)), places))
        return document(self._title, joined(navigation, main))

    @property
    def _name(self) -> str:
        return self._store.started.name or self._reader.path.absolute().name

    @property
    def _title(self) -> str:
        rows = self._contents.begun
        which = rows[0].id if self._choice.is_named and len(rows) == 1 else self._choice.where
        return " · ".join(filter(None, (self._name, which)))

    def _header(self) -> Html:
        rows, totals = summary_rows(self._store, self._name, self._scope.now), self._store.totals
        figure = score(totals.reward)
        basis = reward_text(totals).removeprefix(figure).strip(" ()")
        reward = tag("div.headline", tag("span", "reward"), tag("b", figure), tag("span", basis))
        facts = []
        for name, text in rows.items():
            if name not in _NOT_FACTS:
                value = outcomes_bar(Outcomes(totals)) if name == "outcomes" else text
                classes = "dd.table" if name == "by turn" else "dd"
                facts.append(tag("div", tag("dt", name), tag(classes, value)))
        summary = tag("div.card.totals", reward, tag("dl", facts))
        lost = None
        if self._reader.damage or self._store.last_words:
            lost = tag("p.bad", "✗ Part of the run can't be read, and no figure here counts it.")
        return tag("header", tag("h1", self._name), tag("p.dim", rows["run"]), summary, lost)

    def _subject(self) -> Html | None:
        """What the filter finds, against the rest of the run."""
        if not self._choice.where:
            return None
        if found := self._contents.subject:
            text = tag("div", tag("p.lead", found.finding.text), self._evidence(found))
        else:
            rows, every = self._choice.rows, self._store.rows
            text = tag(
                "div",
                tag("p.lead", tag("code", self._choice.where)),
                tag("p", f"It finds {len(rows):,} of the run's {counted(len(every), 'episode')}."),
                side_bars(reward_sides(every, {*rows})),
            )
        return tag("div.card.subject", text, self._cards.get(self._contents.own_curve or ""))

    def _evidence(self, found: Found) -> Child:
        basis = tag("p.filter", inked(filter_line(found.finding)))
        return side_bars(found.sides), basis, self._links(found)

    def _findings(self) -> Iterator[Html]:
        contents = self._contents
        items = [
            tag("li", tag("p", inked(finding_line(each.finding))), self._evidence(each))
            for each in contents.found
            if each is not contents.subject
        ]
        if items and self._choice.where:
            yield tag("p.dim", "What else stands out in the run, with or without the filter.")
        if items:
            yield tag("ol.card.findings", items)
        if contents.basis:
            yield tag("p.dim", contents.basis)

    def _links(self, found: Found) -> Html:
        held = [row for row in found.rows if row in self._folds]
        if not held:
            return tag("p.dim", "None of its episodes is on this page.")
        shown = sorted(spread(held, _LINKS_A_FINDING), key=held.index)
        return tag("p.links", (self._folds[row].link(found.terms) for row in shown))

    @cached_property
    def _cards(self) -> dict[str, Html]:
        if not (charts := self._contents.charts):
            return {}
        trends = (each.finding for each in reversed(self._contents.found))
        onsets = {f.curve: f.onset for f in trends if f.curve and f.onset is not None}
        return curve_cards(charts, Axis.of([self._store]), onsets)

    def _curves(self) -> Iterator[Html]:
        if cards := [c for name, c in self._cards.items() if name != self._contents.own_curve]:
            yield tag("p.dim", "Of the whole run. Under each chart are its lines' last values.")
            yield tag("div.grid", cards)

    def _statistics(self) -> Iterator[Html]:
        overview, where = self._contents.overview, self._choice.where
        if overview and (panels := overview_panels(overview)):
            if where:
                yield tag("p.dim", "Of the episodes that pass ", tag("code", where), ".")
            panels.append(workers_panel(self._store))
            yield tag("div.columns", (panel_card(panel) for panel in panels if panel.entries))

    def _labels(self) -> Iterator[Html]:
        for name, answers in self._scope.labels.sets.items():
            if not answers.labels or self._choice.is_named:
                continue
            models = ", ".join(dict.fromkeys(label.model for label in answers.labels.values()))
            asked = counted(len(answers.labels), "episode")
            source = (f"{asked} of the run, model-labelled by {models}", agreement_text(answers))
            by_answer: dict[str, list[Html]] = {}
            for row, fold in self._folds.items():
                if (key := self._scope.labels.key(row)) in answers.labels:
                    by_answer.setdefault(answer_text(answers.answer(key)), []).append(fold.link())
            yield tag(
                "div.card",
                tag("h3", f"label.{name}"),
                tag("p", self._contents.hidden(answers.question.text)),
                tag("p", tag("b", counts_text(answers))),
                tag("p.dim", " · ".join(filter(None, source))),
                (
                    tag("p.links", tag("span", answer), links[:_LINKS_A_FINDING])
                    for answer, links in sorted(by_answer.items())
                ),
            )

    def _notes(self) -> Iterator[Html]:
        notes, items = self._scope.notes, []
        marked = [] if self._choice.is_named else self._contents.marked
        for row in marked[:_MOST_NOTES]:
            star = tag("span.warn", "★ ") if notes.is_starred(row) else None
            which = self._folds[row].link() if row in self._folds else row.id
            items.append(
                tag(
                    "div", tag("dt", which), tag("dd", star, self._contents.hidden(notes.text(row)))
                )
            )
        if items:
            yield tag("dl.card.notes", items)
        if more := len(marked) - len(items):
            yield tag("p.dim", f"… and {more:,} more.")

    def _episodes(self) -> Iterator[Html]:
        yield from self._holding()
        rows = [row for row in self._contents.begun if row in self._transcripts]
        if not rows:
            return
        marks = dict.fromkeys(episode_mark(self._store, row) for row in rows)
        keys = (tag("span", inked([m]), f" {MEANINGS[m]}") for m in MEANINGS if m in marks)
        buttons = (
            tag("button", words, data_folds=action, hidden=True)
            for action, words in (("open", "Unfold all"), ("close", "Fold all"))
        )
        yield tag("div.tools", tag("p.keys", keys), buttons)
        yield tag("div.episodes", (self._transcripts[row] for row in rows))

    def _holding(self) -> Iterator[Html]:
        """Which episodes are here, and how to get others."""
        contents, choice = self._contents, self._choice
        held, begun = len(self._folds), len(contents.begun)
        which: list[Child] = []
        if choice.where:
            which += " under the filter ", tag("code", choice.where)
        if queued := len(choice.rows) - begun:
            which.append(f" ({queued:,} more had not begun)")
        if not held:
            yield tag("p", "There is no episode", which, ".")
        elif held == begun and not choice.is_named:
            count = f"all {held:,} episodes" if held > 1 else "the one episode"
            yield tag("p", f"This page holds {count}", which, ".")
        elif held < begun:
            count = tag("b", f"This page holds {held:,} of the {begun:,} episodes")
            why = ", since more would make it too large" if held < len(contents.examples) else ""
            counts = " The figures above count them all." if contents.overview else ""
            yield tag("p", count, which, f"{why}. {_HOW_CHOSEN}{counts}")
            folder = shlex.quote(self._reader.path.absolute().name)
            yield tag(
                "p.dim",
                ("For others, run ", tag("code", f"vf-tui export {folder} --format html")),
                (" with ", tag("code", "--where FILTER"), " or ", tag("code", "-n NUMBER")),
                (", or with ids such as ", tag("code", contents.begun[-1].id), "."),
            )

    def _footer(self) -> Html:
        config = None
        if settings := self._reader.settings():
            body = tag("pre", jsonio.pretty(settings))
            config = tag(
                "details.card", tag("summary", "The run's config, without its secrets"), body
            )
        began = self._store.began
        when = strftime("The run began on %Y-%m-%d at %H:%M UTC. ", gmtime(began)) if began else ""
        return tag("footer", config, tag("p.dim", f"{when}Written by vf-tui {version('vf-tui')}."))
