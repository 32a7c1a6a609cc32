"""What each of our processes does before it imports anything large."""

import gc
import os
import sys


def start_quickly() -> None:
    # Importing makes many objects and no garbage, and a run's rows hold no cycles.
    gc.set_threshold(100_000, 20, 1000)
    # Textual holds a repaint until its next frame. The app's own beat keeps repaints few.
    os.environ.setdefault("TEXTUAL_FPS", "500")
    # httpx loads its own command line, with click, rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
