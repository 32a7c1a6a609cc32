"""The application: it wires a run to the screens, and sets their pace."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.screen import Screen

from vf_engine.events.live import Command
from vf_tui.keys import shown_keys
from vf_tui.screens.base import MainScreen
from vf_tui.screens.monitor import MonitorScreen
from vf_tui.screens.question import Question
from vf_tui.screens.steering import steer
from vf_tui.text.safe import clean_line
from vf_tui.themes import DARK, LIGHT
from vf_tui.watched import Watched

LIVE_BEAT_SECONDS = 0.1
IDLE_BEAT_SECONDS = 1.0
LOADING_BEAT_SECONDS = 0.002


class VfApp(App[None]):
    TITLE = "vf-tui"
    CSS = """
    Screen { background: $background; }
    ModalScreen { background: $background 60%; }
    * {
        scrollbar-background: $background;
        scrollbar-background-hover: $background;
        scrollbar-background-active: $background;
        scrollbar-color: $foreground 25%;
    }
    """

    def __init__(self, watched: Watched) -> None:
        super().__init__()
        self.watched = watched
        self._quits_when_stopped = False
        self._told: str | None = None
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    def get_default_screen(self) -> Screen[None]:
        return MonitorScreen(self.watched)

    def on_mount(self) -> None:
        self._beat()

    def _beat(self) -> None:
        self.refresh_run()
        resting = LIVE_BEAT_SECONDS if self.watched.store.is_live else IDLE_BEAT_SECONDS
        self.set_timer(LOADING_BEAT_SECONDS if self.watched.is_loading else resting, self._beat)

    def refresh_run(self) -> None:
        """Events only change the store. This repaints what is visible, at the screen's pace."""
        watched = self.watched
        # A dialog leaves the screen under it in view. While the app closes there is none.
        shown = [screen for screen in self.screen_stack if isinstance(screen, MainScreen)]
        if watched.advance() and shown and shown[-1].is_mounted:
            shown[-1].tick()
        if watched.follower.is_caught_up and (reason := watched.store.reason) != self._told:
            # The header has one line for it, and the part that says what to do may not fit.
            self._told = reason
            if reason and len(reason) > self.size.width - 2:
                self.notify(clean_line(reason), severity="error", timeout=30, markup=False)
        if self._quits_when_stopped and not watched.store.is_live:
            self.exit()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        listed = {"app.command_palette"}
        for key, active in screen.active_bindings.items():
            action = active.binding.action
            if active.node is screen and active.binding.id and action not in listed:
                listed.add(action)
                run = partial(self.call_later, self.run_action, action, screen)
                yield SystemCommand(active.binding.description, f"key: {shown_keys(key)[0]}", run)
        yield SystemCommand(
            "Change the theme", "vf-dark, vf-light and others", self.action_change_theme
        )

    async def action_quit(self) -> None:
        if not self.watched.store.is_live or self._quits_when_stopped:
            self.exit()
        elif not isinstance(self.screen, Question):
            answers = {
                "d": "Detach, and leave it running",
                "s": "Stop it, saving what is in flight",
            }
            self.push_screen(Question("The run is still going.", answers), self._leave)

    def _leave(self, answer: str | None) -> None:
        if answer == "d":
            self.exit()
        elif answer == "s":
            self._quits_when_stopped = True
            steer(self, self.watched, Command("stop"))
