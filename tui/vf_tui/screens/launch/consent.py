"""Asking before the code and the hosts that someone else's folder names are used."""

from textual.app import ComposeResult
from textual.containers import Vertical

from vf_tui.launching.trust import Exposure
from vf_tui.render.blocks import Block, Prose, Run, heading, note
from vf_tui.render.safe import clean_line
from vf_tui.screens.common.dialogs import Dialog
from vf_tui.widgets.page_view import PageView


class ConsentDialog(Dialog[bool]):
    BINDINGS = [("escape,n", "dismiss"), ("y", "dismiss(True)")]
    AUTO_FOCUS = "PageView"
    DEFAULT_CSS = "ConsentDialog > Vertical { width: 110; height: 30; max-height: 100%; }"

    def __init__(self, exposure: Exposure, *, goes_live: bool) -> None:
        super().__init__()
        self._exposure, self._goes_live = exposure, goes_live

    def compose(self) -> ComposeResult:
        exposure, view = self._exposure, PageView(has_cursor=False)
        calls = "" if self._goes_live else " It is to call no model, but its code can do anything."
        view.show(
            [
                note(
                    "why",
                    "This run's config is not known to be from your own vf-tui. Its code will "
                    f"run as you, and its tools will act on its recorded replies.{calls}",
                    "warn",
                ),
                _section("Hosts", exposure.hosts),
                _section("Key variables", exposure.variables),
                _section("Code", exposure.code),
            ]
        )
        with Vertical() as frame:
            frame.border_title = "Trust this run?"
            frame.border_subtitle = "y trust it, and go on · ↑↓ scroll · esc go back"
            yield view


def _section(title: str, items: list[tuple[str, str]]) -> Block:
    """Nothing is cut short, and no value can pass for a line of its own."""
    lines = [Run(f"  {clean_line(name)}: {clean_line(value)}") for name, value in items]
    return heading(title, title, Prose(*lines) if lines else None, f"{len(items) or 'none'}")
