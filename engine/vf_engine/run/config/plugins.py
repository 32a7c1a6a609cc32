"""Sparing pydantic its search for plug-ins, where none is installed.

Before its first model, it imports `importlib.metadata` and parses the entry points of every
installed package. That takes ten times as long as looking for their heading in the same files.
"""

import os
import sys
from contextlib import suppress
from types import ModuleType

_LOADER = "pydantic.plugin._loader"


def skip_search_for_plugins() -> None:
    if _LOADER not in sys.modules and not any(map(_may_hold_a_plugin, sys.path)):
        sys.modules[_LOADER] = loader = ModuleType(_LOADER)
        vars(loader)["get_plugins"] = tuple


def _may_hold_a_plugin(folder: str) -> bool:
    try:
        names = os.listdir(folder or ".")
    except FileNotFoundError:
        return False
    except OSError:
        # An archive, for one, is left for pydantic to read.
        return True
    for name in names:
        if name.lower().endswith((".dist-info", "egg-info")):
            with (
                suppress(OSError),
                open(os.path.join(folder, name, "entry_points.txt"), "rb") as file,
            ):
                if b"[pydantic]" in file.read():
                    return True
    return False
