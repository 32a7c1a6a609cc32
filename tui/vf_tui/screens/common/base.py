"""What the main screens share: a footer of keys that always fits, help, and a beat."""

from collections.abc import Iterator

from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input

from vf_tui.keys import bind, shown_keys
from vf_tui.render.lines import width_of
from vf_tui.render.safe import clean_line
from vf_tui.screens.common.help import HelpScreen
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Button, ButtonBar

Hint = tuple[str, str]
"""An action, and a word for it."""

LIVE_BEAT_SECONDS = 0.1
IDLE_BEAT_SECONDS = 1.0
_GROUP = "Everywhere"


class MainScreen(Screen[None], inherit_bindings=False):
    BINDINGS = [
        bind("question_mark", "help", "Show every key", _GROUP),
        bind("colon,ctrl+p", "app.command_palette", "Command palette", _GROUP),
        bind("q,ctrl+c", "app.quit", "Quit", _GROUP),
    ]

    def hints(self) -> Iterator[Hint]:
        """The most useful first; the last ones give way on a narrow screen."""
        yield from ()

    class Shown(Message):
        """It has come to the front, and shouldn't wait out another screen's beat."""

    def on_screen_resume(self) -> None:
        self.post_message(MainScreen.Shown())

    def on_descendant_focus(self) -> None:
        for bar in self.query(ButtonBar):
            bar.redraw()

    def advance(self) -> None:
        """Read what is new, briefly, and repaint."""

    @property
    def is_busy(self) -> bool:
        """Whether `advance` has left something unread."""
        return False

    @property
    def beat_seconds(self) -> float:
        return IDLE_BEAT_SECONDS

    def footer(self) -> ButtonBar:
        return ButtonBar(self._footer_buttons)

    def _footer_buttons(self, width: int) -> list[Button]:
        if isinstance(self.focused, Input):
            typing = (("enter", "done"), ("esc", "clear"))
            return [Button([(f" {k}", "key"), (f" {word} ", "dim")], "none") for k, word in typing]
        keys: dict[str, str] = {}
        own = set()
        for key, active in self.active_bindings.items():
            keys.setdefault(active.binding.action, shown_keys(key)[0])
            if active.node is self:
                own.add(active.binding.action)

        def button(action: str, word: str) -> Button:
            shown = "".join(keys.get(part, "") for part in action.split("|"))
            first = action.split("|")[-1]
            line = [(f" {shown}", "key"), (f" {word} ", "dim")] if shown else []
            return Button([*line], first if first in own else f"focused.{first}")

        buttons, last = [], button("help", "help")
        width -= width_of(last.line)
        for hint in self.hints():
            if (size := width_of((candidate := button(*hint)).line)) <= width:
                buttons.append(candidate)
                width -= size
        return [*buttons, Button([(" " * width, "")], "none"), last]

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(self))


class RunScreen(MainScreen):
    """A screen on one run."""

    OUTLASTS_ITS_RUN = False
    """Whether it goes on to show a run that takes this one's place."""

    def __init__(self, watched: Watched) -> None:
        super().__init__()
        self.watched = watched
        self._restarts = watched.reader.restarts

    def tick(self) -> None:
        """The store, or the clock, has moved on."""

    def advance(self) -> None:
        watched = self.watched
        has_news = watched.advance()
        if watched.reader.restarts != self._restarts:
            self._close_screens_of_old_run()
            if not self.OUTLASTS_ITS_RUN:
                return
        if has_news and self.is_mounted:
            self.tick()
        if watched.reader.is_caught_up and (reason := watched.store.reason) != watched.told:
            # The header has one line for it, and the part that says what to do may not fit.
            watched.told = reason
            if reason and len(reason) > self.app.size.width - 2:
                self.notify(clean_line(reason), severity="error", timeout=30, markup=False)

    def _close_screens_of_old_run(self) -> None:
        """They hold rows of a run that was deleted or replaced, and so do dialogs over them."""
        app, watched = self.app, self.watched
        first = next(
            s for s in app.screen_stack if isinstance(s, RunScreen) and s.watched is watched
        )
        kept = app.screen_stack.index(first) + (1 if first.OUTLASTS_ITS_RUN else 0)
        while len(app.screen_stack) > kept:
            app.pop_screen()
        first._restarts = watched.reader.restarts
        first.start_over()
        if watched.store.status != "unknown":
            app.notify("The run was replaced, and has been read again.")

    def start_over(self) -> None:
        """Let go of the old run's rows."""

    @property
    def is_busy(self) -> bool:
        return self.watched.is_loading

    @property
    def beat_seconds(self) -> float:
        return LIVE_BEAT_SECONDS if self.watched.store.is_live else IDLE_BEAT_SECONDS
