"""Where the user's own keys, theme and columns are kept."""

import json
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from vf_engine.coerce import as_dict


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


def has_own_keys() -> bool:
    """A file that can't be looked at counts, so that reading it says why."""
    try:
        keys_path().stat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return True


def keys_path() -> Path:
    return _path("keys.toml")


def _lists() -> dict[str, object]:
    with suppress(OSError, ValueError, RecursionError):
        return as_dict(json.loads(_path("remembered.json").read_bytes()))
    return {}


def remembered(key: str) -> list[str]:
    """Such as the columns that were chosen for an env."""
    texts = _lists().get(key)
    return [each for each in texts if isinstance(each, str)] if isinstance(texts, list) else []


def remember(key: str, texts: list[str]) -> None:
    """Where that can't be saved, it holds only until the user leaves."""
    path = _path("remembered.json")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(_lists() | {key: texts}, indent=2))
