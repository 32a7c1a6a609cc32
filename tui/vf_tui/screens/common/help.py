"""The keys of the screen underneath, by what it is for, and what the marks mean."""

from collections.abc import Callable
from functools import partial
from itertools import groupby, zip_longest
from math import ceil

from textual.app import ComposeResult
from textual.screen import ModalScreen

from vf_tui.key_table import TOGETHER
from vf_tui.render.blocks import Block, Drawn, Layout
from vf_tui.render.lines import Line, Span, sized, width_of
from vf_tui.render.marks import MEANINGS
from vf_tui.screens.common.offers import Offer
from vf_tui.widgets.page_view import PageView

_MARKS: dict[Span, str] = {
    **MEANINGS,
    ("⇲", "accent"): "compacted",
    ("∞", "warn"): "repeats itself",
    ("★", "warn"): "starred",
    ("✎", "accent"): "edited, or has a note",
    ("~", ""): "an estimate, or inferred",
    ("–", ""): "none, or not known",
}
_COLUMN_CELLS, _NAMED_COLUMN_CELLS, _MOST_COLUMNS = 37, 72, 3
_GUTTER, _KEY_CELLS = 2, 5

Entry = tuple[Line, Line]
"""Keys or a mark, and what that means."""


class HelpScreen(ModalScreen[None]):
    BINDINGS = [("escape,q,question_mark", "dismiss"), ("tab", "names")]
    DEFAULT_CSS = """
    HelpScreen { align: center middle; }
    HelpScreen PageView {
        width: 100%; max-width: 160; height: 100%; max-height: 48;
        border: round $primary; background: $background;
    }
    """

    def __init__(
        self, offers: list[Offer], is_worth_listing: Callable[[Offer], bool] = bool
    ) -> None:
        super().__init__()
        self._offers, self._listed = offers, [*filter(is_worth_listing, offers)]
        self._shows_names = False
        self._view = PageView(has_cursor=False)

    def compose(self) -> ComposeResult:
        self._view.border_title = "Keys"
        self._view.border_subtitle = "tab: every key, and its name in keys.toml · esc closes"
        self._show()
        yield self._view

    def action_names(self) -> None:
        self._shows_names = not self._shows_names
        self._show()

    def _show(self) -> None:
        entries = _named_entries if self._shows_names else _entries
        shown = self._offers if self._shows_names else self._listed
        sections = {
            title: entries(list(offers))
            for title, offers in groupby(shown, lambda offer: offer.section)
        }
        cells = _NAMED_COLUMN_CELLS if self._shows_names else _COLUMN_CELLS
        draw = partial(_page, sections, cells)
        self._view.show([Block("keys", body=Drawn(draw))], fresh=True)


def _page(
    sections: dict[str, list[Entry]], least_cells: int, layout: Layout, width: int
) -> list[Line]:
    """Each section goes to the shortest column, so that the first ones are at the top."""
    count = max(1, min(_MOST_COLUMNS, width // least_cells))
    cells = (width - _GUTTER * (count - 1)) // count
    columns: list[list[Line]] = [[] for _ in range(count)]
    for title, entries in sections.items():
        min(columns, key=len).extend([_rule(title, cells), *_lines(entries, layout, cells), []])
    marks: list[Entry] = [([mark], [(meaning, "")]) for mark, meaning in _MARKS.items()]
    each = ceil(len(marks) / count)
    legend = [_lines(marks[at : at + each], layout, cells) for at in range(0, len(marks), each)]
    return [*_beside(columns, cells), _rule("Marks", width), *_beside(legend, cells)]


def _beside(columns: list[list[Line]], cells: int) -> list[Line]:
    gutter = (" " * _GUTTER, "")
    return [
        [span for line in row for span in (gutter, *sized(line or [], cells))][1:]
        for row in zip_longest(*columns)
    ]


def _rule(title: str, width: int) -> Line:
    return [(f"{title} ", "strong"), ("─" * (width - len(title) - 1), "faint")]


def _lines(entries: list[Entry], layout: Layout, width: int) -> list[Line]:
    lines: list[Line] = []
    margin = max(_KEY_CELLS, *(width_of(keys) for keys, _ in entries)) + 1
    for keys, meaning in entries:
        first, *more = layout.wrap(meaning, width - margin)
        lines.append([*sized(keys, margin), *first])
        lines += [[(" " * margin, ""), *row] for row in more]
    return lines


def _entries(offers: list[Offer]) -> list[Entry]:
    """With each action's first key, and a pair of actions on one line."""
    by_name = {offer.name: offer for offer in offers}
    entries: list[Entry] = []
    for offer in offers:
        keys, meaning = offer.first_key, offer.binding.description
        names = next((names for names in TOGETHER if offer.name in names), None)
        if names and by_name.keys() >= set(names):
            if offer.name != names[0]:
                continue
            between = "…" if len(names) > 2 else " "
            keys, meaning = keys + between + by_name[names[-1]].first_key, TOGETHER[names]
        entries.append(([(keys, "key")], [(meaning, "")]))
    return entries


def _named_entries(offers: list[Offer]) -> list[Entry]:
    return [
        (
            [(" ".join(offer.keys), "key")],
            [(offer.binding.description, ""), (f"  {offer.name}", "accent")],
        )
        for offer in offers
    ]
