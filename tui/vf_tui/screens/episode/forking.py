"""The key that forks an episode at the turn on screen, and what to do where it can't be."""

from collections.abc import Callable

from vf_engine.read.analysis.forks import forkable_traces
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.recorded import RecordedRequest
from vf_tui.keys import bind
from vf_tui.screens.common.base import Hint, Part
from vf_tui.screens.common.question import Question
from vf_tui.screens.episode.sharing import EpisodeOnScreen
from vf_tui.screens.launch.starting import NOT_RECORDED, TAPPED, can_be_replayed
from vf_tui.watched import Watched


class Forking(Part):
    BINDINGS = [bind("E", "fork", "Fork: edit this turn, and go on")]

    def __init__(
        self,
        watched: Watched,
        episode: EpisodeOnScreen,
        turn_on_screen: Callable[[], RecordedRequest | None],
        copy_curl: Callable[[], None],
    ) -> None:
        super().__init__(watched)
        self._episode, self._turn_on_screen, self._copy_curl = episode, turn_on_screen, copy_curl

    def is_worth_listing(self, action: str) -> bool:
        return can_be_replayed(self.watched.reader)

    def hints(self) -> list[Hint]:
        return [("fork", "fork")] if can_be_replayed(self.watched.reader) else []

    def action_fork(self) -> None:
        if request := self._turn_on_screen():
            self._fork(request)

    def _fork(self, request: RecordedRequest) -> None:
        run, row, detail = self.watched.reader, self._episode.row, self._episode.detail
        names = {trace: name for name, trace in forkable_traces(detail).items()}
        trace = request.thread.trace
        if not isinstance(run, JournalRun):
            self._offer_instead(NOT_RECORDED)
        elif run.store.started.is_tapped:
            self._offer_instead(TAPPED)
        elif trace.is_direct_call:
            self._offer_instead(
                "The env's own code made this call, and only an agent's turn can be forked at. "
                "To try another prompt, edit the code, and replay with going live."
            )
        elif trace not in names:
            self._offer_instead("This attempt was abandoned. Fork the one that counts instead.")
        elif (turn := _turn_behind(request)) is not request:
            whose = "A sub-agent's request" if request.thread.caller else "A summary"
            self._offer_instead(
                f"{whose} can't be forked at, but the turn that led to it can.", turn
            )
        else:
            # Only now, since a text area is slow to import.
            from vf_tui.screens.episode.fork_dialog import ForkDialog

            self.app.push_screen(ForkDialog(run, row, detail, names[trace], request))

    def _offer_instead(self, why: str, turn: RecordedRequest | None = None) -> None:
        def answered(key: str | None) -> None:
            if key == "f" and turn:
                self._fork(turn)
            elif key == "c":
                self._copy_curl()

        answers = {"f": f"Fork at {turn.thread.label} › {turn.label}"} if turn else {}
        answers["c"] = "Copy this request as curl, to send it yourself"
        self.app.push_screen(Question(why, answers), answered)


def _turn_behind(request: RecordedRequest | None) -> RecordedRequest | None:
    """The agent's own turn that a request is, or that led to it."""
    while request and (request.thread.caller or request.compaction):
        request = request.thread.caller or request.previous
    return request
