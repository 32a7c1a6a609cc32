"""What a watch of the env's source is doing."""

from pathlib import Path
from textwrap import wrap

from vf_engine.events.folder import shown_path
from vf_tui.launching.watching import ReplayWatch
from vf_tui.render.lines import Line
from vf_tui.render.safe import clean_line

_MOST_ERROR_LINES = 4


def files_text(paths: list[str]) -> str:
    if not paths:
        return "the env's files"
    shown = shown_path(Path(paths[0]))
    first = shown if len(shown) < 40 else Path(paths[0]).name
    return first + (f" and {len(paths) - 1:,} more" if paths[1:] else "")


def watch_lines(watch: ReplayWatch, width: int) -> list[Line]:
    if watch.is_loading:
        return [[(" ● saved: loading the env…", "live")]]
    files = files_text(watch.files)
    if watch.error is None:
        return [[(f" ◉ watching {files}", "live"), (f" · replay {watch.replays:,}", "dim")]]
    error = wrap(clean_line(watch.error[:2000]), max(8, width - 4))
    if len(error) > _MOST_ERROR_LINES:
        # The end says where.
        error[1 : 2 - _MOST_ERROR_LINES] = ["…"]
    head: Line = [(" ✗ the last save can't be replayed", "bad")]
    lines = [[*head, (" · these results are from before it", "dim")]]
    return lines + [[(f"   {line}", "bad")] for line in error]
