"""What every full screen has: parts, a footer of keys that always fits, help, and a beat."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, starmap

from textual import events
from textual.binding import Binding
from textual.dom import DOMNode
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input

from vf_tui.key_table import WHOLE_RUN
from vf_tui.keys import bind, shown_keys
from vf_tui.launching.watching import ReplayWatch
from vf_tui.render.lines import Line, width_of
from vf_tui.render.safe import clean_line
from vf_tui.render.watch_status import watch_lines
from vf_tui.screens.common.help import HelpScreen
from vf_tui.screens.common.offers import Offer, in_order, offers
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Button, ButtonBar, TallBar

Hint = tuple[str, str]
"""An action, or two joined by `|`, and the footer's word for it."""

LIVE_BEAT_SECONDS = 0.1
IDLE_BEAT_SECONDS = 1.0
_MOST_HINTS = 6


class Part(DOMNode):
    """Keys, and their actions, that a screen takes in: it lists the part's `BINDINGS` among its
    own, and puts an instance in its `parts`. A part is never mounted."""

    def __init__(self, watched: Watched) -> None:
        super().__init__()
        self.watched = watched
        self.actions = {_action_name(b.action) for b in Binding.make_bindings(self.BINDINGS)}

    def is_worth_listing(self, action: str) -> bool:
        """In the help. One that isn't keeps its key and its place in the palette, to say why it
        can't be done."""
        return True


def _action_name(action: str) -> str:
    return action.partition("(")[0]


def key_label(keys: str, word: str) -> Line:
    return [(f" {keys}", "key"), (f" {word} ", "dim")]


class MainScreen(Screen[None], inherit_bindings=False):
    BINDINGS = [
        bind("question_mark", "help", "Show every key"),
        bind("colon,ctrl+p", "app.command_palette", "Find a command by plain words"),
        bind("", "app.dark_or_light", "Switch between dark and light"),
        bind("", "app.change_theme", "Choose a theme", name="theme"),
        bind("q,ctrl+c", "app.quit", "Quit"),
    ]
    parts: Sequence[Part] = ()
    _watch: ReplayWatch | None = None

    def part_for(self, action: str) -> Part | None:
        name = _action_name(action)
        return next((part for part in self.parts if name in part.actions), None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        part = self.part_for(action)
        return part is None or part.check_action(action, parameters)

    def hints(self) -> Iterator[Hint]:
        """What matters now, the most useful first. The footer has room for the first few."""
        yield from ()

    def offers(self) -> list[Offer]:
        """Its own, and the ways of looking at the whole run that the monitor under it has."""
        own = offers(self)
        names, keys = {offer.name for offer in own}, {key for offer in own for key in offer.keys}
        below = (s for s in reversed(self.app.screen_stack) if isinstance(s, RunScreen))
        # Only a monitor outlasts its run.
        monitor = next((screen for screen in below if screen.OUTLASTS_ITS_RUN), self)
        borrowed = [
            offer
            for offer in (offers(monitor) if monitor is not self else ())
            if offer.section == WHOLE_RUN and offer.name not in names
            if keys.isdisjoint(offer.keys)
        ]
        return in_order(own + borrowed)

    def _is_worth_listing(self, offer: Offer) -> bool:
        part = self.part_for(offer.binding.action)
        return part is None or part.is_worth_listing(_action_name(offer.binding.action))

    def on_key(self, event: events.Key) -> None:
        """The monitor's keys for the whole run are not among this screen's bindings."""
        if event.is_printable and event.key not in self.active_bindings:
            (key,) = shown_keys(event.key)
            if offer := next((each for each in self.offers() if key in each.keys), None):
                event.stop()
                self.app.call_later(offer.run)

    class Shown(Message):
        """The screen has something to show, and shouldn't wait for the next beat."""

    def wake(self) -> None:
        self.post_message(MainScreen.Shown())

    def on_screen_resume(self) -> None:
        self.wake()

    def on_descendant_focus(self) -> None:
        self.redraw_footer()

    def redraw_footer(self) -> None:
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

    @property
    def episode_on_screen(self) -> str | None:
        """Its id."""
        return None

    def on_mount(self) -> None:
        self.mount(self._notice_bar, before=-1)

    @cached_property
    def _notice_bar(self) -> TallBar:
        bar = TallBar(lambda width: watch_lines(self._watch, width) if self._watch else [])
        bar.display = False
        return bar

    def show_watch(self, watch: ReplayWatch | None) -> None:
        """Over the footer, whichever screen this is."""
        self._watch, self._notice_bar.display = watch, watch is not None
        self._notice_bar.redraw()

    def footer(self) -> ButtonBar:
        return ButtonBar(self._footer_buttons)

    def _footer_buttons(self, width: int) -> list[Button]:
        if isinstance(self.focused, Input):
            return [
                Button(key_label("enter", "done"), "none"),
                Button(key_label("esc", "clear"), "none"),
            ]
        offered = {offer.binding.action: offer for offer in offers(self)}

        def button(actions: str, word: str) -> Button | None:
            """A click runs the last of the actions."""
            found = [offered[action] for action in actions.split("|") if action in offered]
            if not found:
                return None
            action = found[-1].binding.action
            line = key_label(" ".join(offer.first_key for offer in found), word)
            return Button(line, action if found[-1].node is self else f"focused.{action}")

        always = [*filter(None, (button("app.command_palette", "more"), button("help", "help")))]
        room = width - sum(width_of(each.line) for each in always)
        buttons = []
        for candidate in islice(filter(None, starmap(button, self.hints())), _MOST_HINTS):
            if width_of(candidate.line) <= room:
                buttons.append(candidate)
                room -= width_of(candidate.line)
        return [*buttons, Button([(" " * room, "")], "none"), *always]

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(self.offers(), self._is_worth_listing))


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
            if watched.replays:
                if not self._move_to_new_replay():
                    return
            else:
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

    def _move_to_new_replay(self) -> bool:
        """It has the episodes of the last, so every screen stays. False until they are planned."""
        watched = self.watched
        if not watched.store.rows and watched.store.is_live:
            return False
        for screen in self.app.screen_stack:
            if isinstance(screen, RunScreen) and screen.watched is watched:
                screen._restarts = watched.reader.restarts
                screen.start_over()
        return True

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
        """Let go of the old run's rows, for those of the run that has taken its place."""

    @property
    def is_busy(self) -> bool:
        return self.watched.is_loading

    @property
    def beat_seconds(self) -> float:
        is_moving = self.watched.store.is_live or self.watched.vigil.is_working
        return LIVE_BEAT_SECONDS if is_moving else IDLE_BEAT_SECONDS
