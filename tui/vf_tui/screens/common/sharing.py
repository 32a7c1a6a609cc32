"""Getting text out: to the clipboard, or to a file."""

import asyncio
import base64
import math
import mimetypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from textual.app import App

from vf_engine.errors import InputError
from vf_engine.read.reader import run_for
from vf_tui.render.numbers import compact
from vf_tui.render.safe import clean_line
from vf_tui.watched import SLICE_SECONDS

_SURE_TO_COPY_BYTES = 70_000
"""Some terminals drop a longer OSC 52 sequence without a word."""
_TMUX_SECONDS = 2
_SLOW_SAVE_SECONDS = 0.5


def tell(app: App[Any], message: str, *, failed: bool = False) -> None:
    app.notify(clean_line(message), severity="error" if failed else "information", markup=False)


def copy(app: App[Any], text: str, what: str) -> None:
    data = text.encode(errors="backslashreplace")
    app.copy_to_clipboard(data.decode())
    if os.environ.get("TMUX") and not _copy_through_tmux(data):
        advice = "It needs `set -s set-clipboard on`; w saves to a file."
        tell(app, f"tmux may not have taken {what}. {advice}", failed=True)
        return
    message = f"Copied {what} ({compact(len(data))}B)."
    if len(data) > _SURE_TO_COPY_BYTES:
        message += " That is more than some terminals take; w saves to a file."
    tell(app, message)


def _copy_through_tmux(data: bytes) -> bool:
    """By default tmux drops a program's OSC 52. This fills its paste buffer, and with `-w`, from
    tmux 3.2, has it set the terminal's clipboard itself."""
    for flags in (["-w"], []):
        with suppress(OSError, subprocess.SubprocessError):
            command = ["tmux", "load-buffer", *flags, "-"]
            subprocess.run(
                command, input=data, capture_output=True, timeout=_TMUX_SECONDS, check=True
            )
            return True
    return False


def save(app: App[Any], text: str, *, stem: str, suffix: str, images: tuple[str, ...] = ()) -> None:
    """Into the current folder, under names that are not taken."""
    files = [(suffix, text.encode(errors="backslashreplace"))]
    try:
        for url in images:
            kind, is_embedded, data = url.removeprefix("data:").partition(";base64,")
            if is_embedded:
                extension = mimetypes.guess_extension(kind) if kind.startswith("image/") else None
                files.append((extension or ".bin", base64.b64decode(data)))
        names = [_write_new(stem, extension, content) for extension, content in files]
    except (OSError, ValueError) as error:
        tell(app, f"Can't save: {error}", failed=True)
    else:
        tell(app, f"Saved {', '.join(names)}")


def _free_path(stem: str, suffix: str) -> Path:
    return next(p for n in count(1) if not (p := Path(f"{stem}-{n}{suffix}")).exists())


def _write_new(stem: str, suffix: str, content: bytes) -> str:
    with (path := _free_path(stem, suffix)).open("xb") as file:
        file.write(content)
    return str(path)


def save_gradually(app: App[Any], stem: str, suffix: str, pieces: Iterator[str]) -> None:
    """While the screens go on. Quitting waits for it, so that no file is left half written."""

    async def work() -> None:
        path = _free_path(stem, suffix)
        try:
            # Excel needs the mark at the start to read a table as UTF-8.
            encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
            with path.open("x", encoding=encoding, newline="") as file:
                steps = map(file.write, pieces)
                notice = app.set_timer(_SLOW_SAVE_SECONDS, lambda: tell(app, f"Writing {path}…"))
                try:
                    while not run_for(SLICE_SECONDS, steps):
                        await asyncio.sleep(0.002)
                finally:
                    notice.stop()
                    run_for(math.inf, steps)
        except OSError as error:
            tell(app, f"Can't save {path}: {error.strerror}", failed=True)
        except InputError as error:
            path.unlink(missing_ok=True)
            tell(app, f"Can't save {path}: {error}", failed=True)
        else:
            tell(app, f"Saved {path}")

    app.run_worker(work())
