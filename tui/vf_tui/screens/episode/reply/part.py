"""The key that opens the reply dialog."""

from collections.abc import Callable

from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.screens.common.base import Hint, Part
from vf_tui.screens.common.sharing import tell
from vf_tui.watched import Watched


class Replying(Part):
    BINDINGS = [bind("i", "reply", "Write the reply by hand")]

    def __init__(self, watched: Watched, selected_row: Callable[[], Row | None]) -> None:
        super().__init__(watched)
        self._selected_row = selected_row

    def hints(self) -> list[Hint]:
        return [("reply", "reply")] if self.watched.waiting else []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.watched.store.is_live

    def action_reply(self, request: int | None = None) -> None:
        if not self.watched.waiting:
            tell(self.app, "Nothing is waiting for you. With `-m human`, you write the replies.")
            return
        # Only now, since a text area is slow to import.
        from vf_tui.screens.episode.reply.dialog import ReplyDialog

        self.app.push_screen(ReplyDialog(self.watched, self._selected_row(), request))
