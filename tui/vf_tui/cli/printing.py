"""Printing from a run's process, whose own output goes to its log."""

import contextlib
from collections.abc import Callable

from vf_tui.render.safe import clean


def printer(descriptor: int) -> Callable[[str], None]:
    def say(text: str) -> None:
        # The terminal may have been closed, and the run goes on without it.
        with contextlib.suppress(OSError), open(descriptor, "wb", closefd=False) as stream:
            stream.write(f"{clean(text)}\n".encode())

    return say
