"""The application: it sets the screens' pace, and decides how to leave."""

import asyncio
import os
from collections.abc import Callable, Mapping
from functools import partial

from textual.actions import ActionParseResult
from textual.dom import DOMNode
from textual.screen import Screen

from vf_engine.events.live import Command
from vf_tui.key_order import OrderedKeysApp
from vf_tui.launching.watching import POLL_SECONDS, ReplayWatch
from vf_tui.preferences import save_theme, saved_theme
from vf_tui.screens.common.base import MainScreen, RunScreen
from vf_tui.screens.common.dialogs import Dialog, Picker
from vf_tui.screens.common.palette import Palette
from vf_tui.screens.common.question import Question
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.episode.screen import SiblingsAsked
from vf_tui.screens.launch.loading import RunLaunched
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.screens.monitor.training import SlicesChosen
from vf_tui.screens.parts.steering import steer
from vf_tui.screens.side_by_side.screen import SideBySideScreen
from vf_tui.themes import DARK, LIGHT
from vf_tui.watched import Watched

LOADING_BEAT_SECONDS = 0.002


class VfApp(OrderedKeysApp):
    TITLE = "vf-tui"
    ENABLE_COMMAND_PALETTE = False
    """Textual's own, which matches letters rather than words."""
    CSS = """
    Screen { background: $background; }
    ModalScreen { background: $background 60%; }
    Toast { width: auto; max-width: 90%; padding: 0 1; background: $panel; }
    * {
        scrollbar-background: $background;
        scrollbar-background-hover: $background;
        scrollbar-background-active: $background;
        scrollbar-color: $foreground 25%;
    }
    """

    def __init__(
        self, first_screen: Callable[[], MainScreen], keys: dict[str, str] | None = None
    ) -> None:
        # Otherwise Textual answers NO_COLOR with shades of grey.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self._first_screen = first_screen
        self._next_beat: asyncio.TimerHandle | None = None
        self.left_run: Watched | None = None
        """The run that was on screen when the user chose to leave."""
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = saved_theme() if saved_theme() in self.available_themes else DARK.name
        self._keys = keys or {}

    def get_default_screen(self) -> Screen[None]:
        return self._first_screen()

    @property
    def main_screen(self) -> MainScreen | None:
        """A dialog leaves the screen under it in view. While the app closes there is none."""
        return next((s for s in reversed(self.screen_stack) if isinstance(s, MainScreen)), None)

    def on_mount(self) -> None:
        self.set_keymap(self._keys)
        self.watch(self, "theme", self._keep_theme, init=False)
        self.beat()

    def _keep_theme(self, name: str) -> None:
        try:
            save_theme(name)
        except OSError as error:
            tell(self, f"Can't save the theme: {error}", failed=True)

    def on_main_screen_shown(self) -> None:
        self.beat()

    def beat(self) -> None:
        """Events only change the store. This reads them and repaints, at the screen's pace."""
        if self._next_beat is not None:
            self._next_beat.cancel()
        if (screen := self.main_screen) is None:
            return
        watch = self._poll_watch(screen)
        screen.advance()
        seconds = LOADING_BEAT_SECONDS if screen.is_busy else screen.beat_seconds
        if isinstance(dialog := self.screen, Dialog) and dialog.is_mounted:
            dialog.look_again()
            seconds = min(seconds, dialog.beat_seconds)
        if self.left_run and not isinstance(screen, RunScreen):
            self.left_run.advance()
        if self.left_run and not self.left_run.store.is_live:
            self.exit()
        seconds = min(seconds, POLL_SECONDS) if watch else seconds
        # Textual's own timer never fires if its delay has passed before it first reads the clock.
        self._next_beat = asyncio.get_running_loop().call_later(seconds, self.call_next, self.beat)

    @property
    def _runs(self) -> list[Watched]:
        """Those that have a screen, from the front."""
        return [s.watched for s in reversed(self.screen_stack) if isinstance(s, RunScreen)]

    def _poll_watch(self, screen: MainScreen) -> ReplayWatch | None:
        """A watch rests while another run is open over it, since that may be reading its folder."""
        watch = next((watched.replays for watched in self._runs), None)
        if watch:
            watch.poll(screen.episode_on_screen)
        screen.show_watch(watch)
        return watch

    def on_run_launched(self, event: RunLaunched) -> None:
        monitor = MonitorScreen(event.watched, can_go_back=True, opening=event.opening)
        self.push_screen(monitor)

    def on_siblings_asked(self, event: SiblingsAsked) -> None:
        SideBySideScreen.of_episode(self, event.watched, event.row)

    def on_slices_chosen(self, event: SlicesChosen) -> None:
        from vf_tui.screens.compare.screen import PairsScreen

        self.push_screen(PairsScreen([event.watched] * 2, where=event.where, slices=event.slices))

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """Keys, the footer and the palette all come here. A part runs the actions it brought."""
        if isinstance(default_namespace, MainScreen) and isinstance(action, str):
            default_namespace = default_namespace.part_for(action) or default_namespace
        return await super().run_action(action, default_namespace, namespaces)

    def action_command_palette(self) -> None:
        def chosen(description: str | None) -> None:
            if description:
                self.call_later(palette.offers[description].run)

        if isinstance(self.screen, MainScreen):
            palette = Palette(self.screen.offers())
            self.push_screen(palette, chosen)

    def action_dark_or_light(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_change_theme(self) -> None:
        def chosen(name: str | None) -> None:
            self.theme = name or self.theme

        themes = {DARK.name: DARK, LIGHT.name: LIGHT, **self.available_themes}
        shades = {name: "dark" if theme.dark else "light" for name, theme in themes.items()}
        self.push_screen(Picker("theme", lambda: shades), chosen)

    def action_help_quit(self) -> None:
        """Textual's own answer to ^c, once `quit` has other keys."""
        self.call_later(self.action_quit)

    async def action_quit(self) -> None:
        watched = next(iter(self._runs), None)
        if watched and watched.can_be_steered and watched.on_ctrl_c and self.last_key == "ctrl+c":
            self.left_run = watched
            watched.on_ctrl_c()
            tell(self, "Passed on ^C. The monitor closes when the tap has ended.")
        elif watched and watched.can_be_steered and not self.left_run:
            if not isinstance(self.screen, Question):
                answers = {
                    "d": "Detach, and leave it running",
                    "s": "Stop it, saving what is in flight",
                }
                self.push_screen(
                    Question("The run is still going.", answers), partial(self._leave, watched)
                )
        else:
            self.left_run = watched
            self.exit()

    def _leave(self, watched: Watched, answer: str | None) -> None:
        self.left_run = watched if answer else None
        if answer == "d":
            self.exit()
        elif answer == "s":
            steer(self, watched, Command("stop"))
