"""A reply's logprobs. They are many times its size, so they are kept out of the journal.

A call's event carries them packed. As the journal is written they go to a line of another file,
and the event keeps only `@` and that line's offset.
"""

import base64
import os
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vf_engine import jsonio
from vf_engine.events.journal import decode_event
from vf_engine.events.types import CallFinished, Event
from vf_engine.jsonio import Json

_MOST_BYTES = 1 << 28
_AT = "@"


class Alternative(Struct, array_like=True, frozen=True, gc=False):
    text: str | None
    logprob: float | None
    id: int | None = None


class SampledToken(Struct, array_like=True, frozen=True, gc=False):
    text: str | None
    logprob: float | None
    id: int | None = None
    alternatives: tuple[Alternative, ...] = ()


def _packed(value: object) -> str:
    return base64.b64encode(zlib.compress(jsonio.dumps(value), 1)).decode()


def _unpacked(word: str) -> bytes:
    """Raises ValueError or zlib.error."""
    return zlib.decompressobj().decompress(base64.b64decode(word), _MOST_BYTES)


def pack(tokens: list[SampledToken], response: Json | None = None) -> str:
    """Those of a whole response follow as a second word, as they were sent, for replays."""
    sent = [choice.get("logprobs") for choice in _choices(response)]
    return f"{_packed(tokens)} {_packed(sent)}" if any(sent) else _packed(tokens)


def unpack(packed: str) -> list[SampledToken]:
    """Empty if they are damaged."""
    try:
        return msgspec.json.decode(_unpacked(packed.partition(" ")[0]), type=list[SampledToken])
    except (ValueError, zlib.error):
        return []


def _choices(response: Json | None) -> list[Json]:
    choices = response.get("choices") if response else None
    is_usual = type(choices) is list and all(type(choice) is dict for choice in choices)
    return choices if choices and is_usual else []


def _with_choices_logprobs(response: Json | None, logprobs: list[object]) -> Json | None:
    if response is None or not (choices := _choices(response)):
        return response
    pairs = zip(choices, logprobs, strict=True)
    changed = [{**c, "logprobs": own} if "logprobs" in c else c for c, own in pairs]
    return {**response, "choices": changed}


def lightened(response: Json | None) -> Json | None:
    """A whole response, less what `pack` takes of it."""
    return _with_choices_logprobs(response, [None] * len(_choices(response)))


def restored(response: Json | None, packed: str | None) -> Json | None:
    """As it was before it was `lightened`, unless its logprobs are lost."""
    with suppress(ValueError, TypeError, zlib.error):
        if sent := (packed or "").partition(" ")[2]:
            return _with_choices_logprobs(response, jsonio.loads(_unpacked(sent)))
    return response


def set_aside(events: list[Event], path: Path) -> list[Event]:
    """The events as the journal is to have them. Raises OSError."""
    if not any(type(event) is CallFinished and event.logprobs for event in events):
        return events
    lighter = []
    with path.open("ab") as file:
        offset = file.seek(0, os.SEEK_END)
        for event in events:
            if type(event) is CallFinished and (packed := event.logprobs):
                event = replace(event, logprobs=f"{_AT}{offset}")
                offset += file.write(f"{packed}\n".encode())
            lighter.append(event)
    return lighter


def fetched(stored: str, path: Path) -> str | None:
    """What an event's `logprobs` stands for, packed. None if the file is gone."""
    if not stored.startswith(_AT):
        return stored
    with suppress(OSError, ValueError, OverflowError), path.open("rb") as file:
        file.seek(int(stored.removeprefix(_AT)))
        return file.readline(_MOST_BYTES).decode().strip() or None
    return None


def with_logprobs(line: bytes, path: Path) -> bytes:
    """A journal's line that needs no other file, for a run that is made from it."""
    if b'"logprobs":"@' in line:
        with suppress(ValueError):
            if type(event := decode_event(line)) is CallFinished and event.logprobs:
                return jsonio.dumps(replace(event, logprobs=fetched(event.logprobs, path)))
    return line
