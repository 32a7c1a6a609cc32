"""The user's own keys and theme."""

import tomllib
from contextlib import suppress
from difflib import get_close_matches
from importlib import import_module
from itertools import product
from pathlib import Path

from platformdirs import user_config_path

from vf_engine.errors import InputError

_SPELLINGS = {
    "esc": "escape",
    "pgup": "pageup",
    "pgdn": "pagedown",
    "return": "enter",
    ",": "comma",
}


def _path(name: str) -> Path:
    return user_config_path("vf-tui") / name


def saved_theme() -> str:
    with suppress(OSError, ValueError):
        return _path("theme").read_text(encoding="utf-8-sig").strip()
    return ""


def save_theme(name: str) -> None:
    """Raises OSError."""
    _path("theme").parent.mkdir(parents=True, exist_ok=True)
    _path("theme").write_text(f"{name}\n", encoding="utf-8")


def keymap() -> dict[str, str]:
    """From `keys.toml`, where a line such as `pause = "p"` gives an action other keys."""
    path = _path("keys.toml")
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InputError(f"can't read {path}: {error}") from None
    # Each screen names its actions as it is imported.
    import_module("vf_tui.screens.browser.screen")
    from vf_tui.keys import KEY_NAMES

    remapped = {}
    for name, keys in given.items():
        if (action := name.lower().replace("_", "-")) not in KEY_NAMES:
            nearest = "".join(
                f"did you mean {n}? " for n in get_close_matches(action, KEY_NAMES, 1)
            )
            raise InputError(f"{path}: no action is called {name!r}; {nearest}`?` lists the names")
        remapped[action] = ",".join(
            _key(key, path) for key in (keys if keys and type(keys) is list else [keys])
        )
    _refuse_clashes(remapped, path)
    return remapped


def _refuse_clashes(remapped: dict[str, str], path: Path) -> None:
    from textual.binding import Binding

    from vf_tui.screens.common.base import MainScreen
    from vf_tui.widgets.page_view import PageView
    from vf_tui.widgets.row_list import RowList

    def names(keys: str) -> set[str]:
        return {binding.key for binding in Binding.make_bindings([(keys, "")])}

    screens: list[type] = [MainScreen]
    for screen in screens:
        screens += screen.__subclasses__()
        owners = (*screen.__mro__, RowList, PageView)
        bound = [b for owner in owners for b in vars(owner).get("BINDINGS", ()) if b.id]
        for mine, other in product([b for b in bound if b.id in remapped], bound):
            # Some actions share a key already, since they are never offered together.
            taken = names(remapped.get(other.id, other.key)) & names(remapped[mine.id])
            if mine.id != other.id and (clash := taken - (names(mine.key) & names(other.key))):
                raise InputError(
                    f"{path}: {mine.id} and {other.id} would share the key {min(clash)}; "
                    f"give one of them another"
                )


def _key(typed: object, path: Path) -> str:
    from textual.keys import Keys

    key = str(typed) if len(str(typed)) == 1 else str(typed).lower()
    key = _SPELLINGS.get(key, key)
    last = key.rpartition("+")[2]
    if (
        len(key) == 1
        or key == "comma"
        or last in {each.value for each in Keys}
        or (len(last) == 1 and "," not in key)
    ):
        return key
    raise InputError(f'{path}: {typed!r} is not a key; write "p", "ctrl+p", "f2" or a list of them')
