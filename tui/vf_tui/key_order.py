"""Keys take effect one after another, even when they arrive in one burst."""

from collections import deque
from dataclasses import dataclass

from textual import events
from textual.app import App
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer

_LAPS = 3
"""A key's action may post a message, whose handler posts another, before the focus moves."""
_LOST_SECONDS = 0.5


@dataclass
class KeyFollower(Message):
    """Bubbles up behind a key, and so reaches the app only once that key has been handled."""

    screen: Screen[object]
    laps: int


class OrderedKeysApp(App[str]):
    """Textual hands a whole burst to the widget that has the focus, before the first key of it
    has opened the input or the dialog that the others were meant for."""

    def __init__(self, *, ansi_color: bool | None = None) -> None:
        super().__init__(ansi_color=ansi_color)
        self._held: deque[events.Event] = deque()
        self._follower: KeyFollower | None = None
        self._giving_up: Timer | None = None
        self.last_key: str | None = None
        """The one that is taking effect."""

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._held.append(event)
            if self._follower is None:
                await self._release()
        else:
            await super().on_event(event)

    async def _release(self) -> None:
        self._follower = None
        if self._held and self.screen_stack:
            event = self._held.popleft()
            self.last_key = event.key if isinstance(event, events.Key) else None
            await super().on_event(event)
            self._follow(_LAPS)

    def _follow(self, laps: int) -> None:
        follower = self._follower = KeyFollower(self.screen, laps)
        # A screen that is closing may take the follower with it.
        self._giving_up = self.set_timer(_LOST_SECONDS, lambda: self.post_message(follower))
        (self.focused or self.screen).post_message(follower)

    async def on_key_follower(self, follower: KeyFollower) -> None:
        if follower is not self._follower or not self.screen_stack:
            return
        if self._giving_up:
            self._giving_up.stop()
        if follower.screen is not self.screen:
            self._follow(_LAPS)
        elif follower.laps > 1:
            self._follow(follower.laps - 1)
        else:
            await self._release()
