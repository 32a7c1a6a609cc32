"""What a run, a worker or a tap does to its own process."""

import gc
import threading
from collections.abc import Callable
from contextlib import suppress


def settle_garbage_collector() -> None:
    """Call it once loaded. Imports and tasks live as long as the process, so the collector need
    never look at them again, and a full collection would hold up every stream."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


def kill_descendants() -> None:
    # Imported here, since most runs leave none.
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()


def unless_exited(seconds: float, action: Callable[[], object]) -> None:
    """Does `action` after that long, on a thread that the process's exit doesn't wait for."""
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
