"""The formats that other packages add, through an entry point."""

import os
import sys
from contextlib import suppress
from functools import cache

from vf_engine.read.formats.base import Format

GROUP = "vf_tui.formats"


@cache
def installed_formats() -> list[type[Format]]:
    if not _is_mentioned():
        return []
    from importlib.metadata import entry_points

    formats = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            format = entry.load()
            if not (isinstance(format, type) and issubclass(format, Format)):
                raise TypeError(f"{entry.value} is not a Format")
        except Exception as error:
            # One broken package must not keep every run from opening.
            print(f"vf-tui: the format {entry.name} can't be loaded: {error!r}", file=sys.stderr)
        else:
            formats.append(format)
    return formats


def _is_mentioned() -> bool:
    """importlib.metadata would add tens of milliseconds to every start, mostly to find nothing."""
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.endswith((".dist-info", ".egg-info")):
                    path = os.path.join(folder, name, "entry_points.txt")
                    with suppress(OSError), open(path, "rb") as file:
                        if GROUP.encode() in file.read():
                            return True
    return False
