"""What each of our processes does before it imports anything large."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def start_quickly() -> None:
    # Importing makes many objects and no garbage, and a run's rows hold no cycles.
    gc.set_threshold(100_000, 20, 1000)
    # Textual holds a repaint until its next frame. The app's own beat keeps repaints few.
    os.environ.setdefault("TEXTUAL_FPS", "500")
    # httpx loads its own command line, with click, rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


@contextmanager
def importing_aiohttp() -> Iterator[None]:
    """On a thread, while the body imports the rest. Most of its time goes to loading certificates,
    which needs no GIL. The thread has ended once this has, so the process may then fork."""
    import threading
    from importlib import import_module

    # What both threads need comes first, so that neither can meet a package half imported.
    for shared in ("asyncio", "email.parser", "httpx"):
        import_module(shared)

    def load() -> None:
        # A failure shows when the main thread imports it.
        with suppress(Exception):
            import_module("aiohttp")

    thread = threading.Thread(target=load)
    thread.start()
    try:
        yield
    finally:
        thread.join()
