"""Getting text out: to the clipboard, or to a file."""

import base64
import mimetypes
from itertools import count
from pathlib import Path
from typing import Any

from textual.app import App

from vf_tui.text.format import compact
from vf_tui.text.safe import clean_line

_SURE_TO_COPY_BYTES = 70_000
"""Some terminals drop a longer OSC 52 sequence without a word."""


def tell(app: App[Any], message: str, *, failed: bool = False) -> None:
    app.notify(clean_line(message), severity="error" if failed else "information", markup=False)


def copy(app: App[Any], text: str, what: str) -> None:
    data = text.encode(errors="backslashreplace")
    app.copy_to_clipboard(data.decode())
    caution = " That is more than some terminals take; w saves to a file." * (
        len(data) > _SURE_TO_COPY_BYTES
    )
    tell(app, f"Copied {what} ({compact(len(data))}B).{caution}")


def save(app: App[Any], stem: str, text: str, suffix: str, images: tuple[str, ...] = ()) -> None:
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


def _write_new(stem: str, suffix: str, content: bytes) -> str:
    path = next(p for n in count(1) if not (p := Path(f"{stem}-{n}{suffix}")).exists())
    with path.open("xb") as file:
        file.write(content)
    return str(path)
