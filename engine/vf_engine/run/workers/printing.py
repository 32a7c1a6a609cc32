"""Inside a worker: what an episode prints goes to the log under its id, and a debugger goes to
the user's terminal."""

import io
import logging
import os
import sys
import threading
from time import monotonic
from types import FrameType
from typing import Any

from vf_engine.events.names import log_prefix
from vf_engine.run.calls.current import playing
from vf_engine.run.workers.board import IS_DEBUGGING, MOVED_AT, Board


class EpisodeOutput(io.TextIOWrapper):
    """Episodes take turns in the middle of a line, so each one's are held until they are whole."""

    def __init__(self, descriptor: int) -> None:
        raw = open(descriptor, "wb", closefd=False)  # noqa: SIM115
        super().__init__(raw, "utf-8", "backslashreplace", line_buffering=True)
        self._unfinished: dict[str, list[str]] = {}
        self._lock = threading.RLock()

    def write(self, text: str) -> int:
        owner = playing.get()
        if owner is None or not owner.name:
            return super().write(text)
        with self._lock:
            whole, newline, rest = text.rpartition("\n")
            if newline:
                lines = "".join([*self._unfinished.pop(owner.name, ()), whole])
                self._write_lines(owner.name, lines)
            if rest:
                self._unfinished.setdefault(owner.name, []).append(rest)
        return len(text)

    def end_episode(self, episode: str) -> None:
        with self._lock:
            if rest := self._unfinished.pop(episode, None):
                self._write_lines(episode, "".join(rest))

    def _write_lines(self, episode: str, text: str) -> None:
        prefix = log_prefix(episode)
        super().write("".join(f"{prefix}{line}\n" for line in text.split("\n")))


def start_logging(*, verbose: bool) -> None:
    logging.basicConfig(
        stream=sys.stderr,
        level=logging.DEBUG if verbose else logging.INFO,
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        force=True,
    )


def debug_on(terminal: int | None, board: Board) -> None:
    """`terminal` is the descriptor of the user's, if the run has one to spare."""
    one_at_a_time = threading.RLock()

    def debug(*_arguments: Any, **_options: Any) -> None:
        if os.environ.get("PYTHONBREAKPOINT") == "0":
            return
        if terminal is None:
            raise RuntimeError("breakpoint() needs a local run, with --no-tui and one worker")
        import pdb

        class Debugger(pdb.Pdb):
            def interaction(self, frame: FrameType | None, traceback: Any) -> None:
                with one_at_a_time:
                    board.numbers[IS_DEBUGGING] = True
                    try:
                        super().interaction(frame, traceback)
                    finally:
                        board.numbers[MOVED_AT] = monotonic()
                        board.numbers[IS_DEBUGGING] = False

        output = open(terminal, "w", buffering=1, closefd=False)  # noqa: SIM115
        Debugger(stdin=sys.stdin, stdout=output, nosigint=True).set_trace(sys._getframe(1))

    sys.breakpointhook = debug
