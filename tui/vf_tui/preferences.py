"""Where the user's own keys and theme are kept."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path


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
