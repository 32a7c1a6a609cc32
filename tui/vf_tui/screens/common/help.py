"""Every key of the screen underneath, and what its marks mean."""

from typing import Any

from textual.app import ComposeResult
from textual.screen import ModalScreen, Screen

from vf_tui.keys import shown_keys
from vf_tui.render import bodies
from vf_tui.render.blocks import heading
from vf_tui.render.lines import Line
from vf_tui.widgets.page_view import PageView

_MARKS = (
    ("●", "live", "running"),
    ("○", "faint", "queued"),
    ("✓", "ok", "succeeded"),
    ("✂", "warn", "truncated by a limit, and still scored"),
    ("✗", "bad", "failed, or rejected"),
    ("⊘", "dim", "cancelled"),
    ("?", "accent", "waiting for you to reply"),
    ("≠", "warn", "diverged: it made a request that wasn't recorded"),
    ("↻", "warn", "retries, or waiting to retry"),
    ("⇲", "accent", "compactions"),
    ("★", "warn", "starred"),
    ("✎", "accent", "changed by prepare_prompt; in the list, has a note"),
    ("~", "", "an estimate, or inferred"),
    ("–", "", "none, or not known"),
)


class HelpScreen(ModalScreen[None]):
    BINDINGS = [("escape,q,question_mark", "dismiss")]
    DEFAULT_CSS = """
    HelpScreen { align: center middle; }
    HelpScreen PageView {
        width: 92; max-width: 100%; height: 90%; max-height: 60;
        border: round $primary; background: $background;
    }
    """

    def __init__(self, below: Screen[Any]) -> None:
        super().__init__()
        self._groups: dict[str, dict[tuple[str, str], list[str]]] = {
            "This screen": {},
            "This pane": {},
        }
        for key, active in below.active_bindings.items():
            if active.binding.id and active.node is not below.app:
                place = "This screen" if active.node is below else "This pane"
                title = active.binding.group.description if active.binding.group else place
                group = self._groups.setdefault(title, {})
                group.setdefault((active.binding.description, active.binding.id), []).extend(
                    shown_keys(key)
                )

    def compose(self) -> ComposeResult:
        view = PageView()
        view.border_title, view.border_subtitle = (
            "Keys",
            "the last column is the name in keys.toml · esc closes",
        )
        blocks = []
        for title, group in self._groups.items():
            rows: list[list[Line]] = [
                [[(f"{' '.join(keys):<13}", "key")], [(description, "")], [(name, "faint")]]
                for (description, name), keys in group.items()
            ]
            blocks += [heading(title, title, bodies.table(None, rows))] if rows else []
        marks: list[list[Line]] = [
            [[(f"{mark:<13}", ink)], [(meaning, "")]] for mark, ink, meaning in _MARKS
        ]
        view.show([*blocks, heading("marks", "Marks", bodies.table(None, marks))])
        yield view
