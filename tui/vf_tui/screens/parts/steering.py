"""The keys that steer a live run. They are the same on every screen that shows one."""

from collections.abc import Callable, Iterator
from typing import Any

from textual.app import App

from vf_engine.events.live import Command
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.numbers import counted
from vf_tui.render.workers import blocking_episode
from vf_tui.screens.common.base import Hint, Part
from vf_tui.screens.common.question import Question
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.launch.starting import rerun_ended
from vf_tui.screens.log.screen import LogScreen
from vf_tui.screens.log.stack import StackScreen
from vf_tui.watched import Watched


def steer(app: App[Any], watched: Watched, command: Command) -> None:
    def send() -> None:
        answer = watched.reader.command(command)
        first, space, rest = answer.message.partition(" ")
        said = (first.capitalize() if first.isalpha() else first) + space + rest
        app.call_from_thread(tell, app, said, failed=not answer.ok)

    app.run_worker(send, thread=True, exit_on_error=False)


class Steering(Part):
    BINDINGS = [
        bind("P", "pause", "Pause or resume the run"),
        bind("plus,equals_sign", "concurrency(1)", "More episodes at once", name="more"),
        bind("minus", "concurrency(-1)", "Fewer episodes at once", name="fewer"),
        bind("x", "cancel", "Cancel the episode"),
        bind("r", "rerun", "Run the episode again"),
        bind("R", "rerun_failed", "Run all failed ones again"),
        bind("L", "log", "Show the log"),
        bind("W", "stack", "Show where it is stuck"),
        bind("X", "stop", "Stop the run"),
    ]

    def __init__(
        self,
        watched: Watched,
        selected_row: Callable[[], Row | None],
        *,
        is_in_episode: bool = False,
    ) -> None:
        super().__init__(watched)
        self._is_in_episode = is_in_episode
        self._selected_row = selected_row

    def is_worth_listing(self, action: str) -> bool:
        capabilities = self.watched.store.capabilities
        if action in ("pause", "stop", "stack"):
            return self.watched.can_be_steered
        if action in ("concurrency", "cancel"):
            return self.watched.can_be_steered and capabilities.is_planned
        return action == "log" or (capabilities.is_steerable and capabilities.is_planned)

    def hints(self) -> Iterator[Hint]:
        if self.watched.can_be_steered:
            yield "pause", "resume" if self.watched.store.status == "paused" else "pause"

    def urgent_hints(self) -> Iterator[Hint]:
        if any(row.progress and row.progress.stuck for row in self.watched.store.running.values()):
            yield "stack", "stack"

    def _steer(self, command: Command, question: str | None = None) -> None:
        """What throws work away, or spends more, asks first."""

        def answered(key: str | None) -> None:
            if key == "y" and self._restarts_the_run(command):
                rerun_ended(self.app, self.watched, command.episode or "")
            elif key == "y":
                steer(self.app, self.watched, command)

        if not self.watched.store.capabilities.is_planned and command.action != "stop":
            # A tap's answer says what it can't do, so there is nothing to ask.
            steer(self.app, self.watched, command)
        elif question and (self.watched.can_be_steered or self._restarts_the_run(command)):
            self.app.push_screen(Question(question, {"y": "Yes"}), answered)
        elif self._restarts_the_run(command):
            tell(self.app, "No episode has failed.")
        else:
            steer(self.app, self.watched, command)

    def _restarts_the_run(self, command: Command) -> bool:
        store = self.watched.store
        return command.action == "rerun" and store.capabilities.is_steerable and not store.is_live

    def action_log(self) -> None:
        row = self._selected_row() if self._is_in_episode else None
        # In a shared log, only our own workers say which episode printed a line.
        watched = self.watched
        is_known = row and (watched.store.workers.started or watched.reader.episode_logs(row))
        self.app.push_screen(LogScreen(watched, row if is_known else None))

    def action_stack(self) -> None:
        row, blocking = self._selected_row(), blocking_episode(self.watched.store)
        if blocking and not (row and row.progress and row.progress.stuck):
            row = blocking[0]
        if row:
            self.app.push_screen(StackScreen(self.watched, row))

    def action_pause(self) -> None:
        self._steer(Command("resume" if self.watched.store.status == "paused" else "pause"))

    def action_concurrency(self, direction: int) -> None:
        store = self.watched.store
        current = store.concurrency or len(store.running)
        self._steer(Command("concurrency", max(1, current + direction * max(1, current // 4))))

    def action_cancel(self) -> None:
        if row := self._selected_row():
            has_ended = row.status not in ("queued", "running")
            question = f"Cancel task {row.task}, rollout {row.rollout}?"
            self._steer(Command("cancel", episode=row.id), None if has_ended else question)

    def action_rerun(self) -> None:
        if row := self._selected_row():
            question = f"Run task {row.task}, rollout {row.rollout} again, and replace its result?"
            self._steer(Command("rerun", episode=row.id), question)

    def action_rerun_failed(self) -> None:
        failed = self.watched.store.totals.failed
        question = f"Run {counted(failed, 'failed episode')} again?" if failed else None
        self._steer(Command("rerun", episode="failed"), question)

    def action_stop(self) -> None:
        self._steer(Command("stop"), "Stop the run? What is in flight is saved as cancelled.")
