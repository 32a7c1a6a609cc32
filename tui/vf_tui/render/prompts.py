"""A few words that say what a task is."""

from contextlib import suppress
from functools import lru_cache

from vf_engine import jsonio
from vf_engine.events.messages import text_of
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row
from vf_engine.read.store.task_data import own_fields

_CHARS = 400


class Prompts:
    """Read from disk as rows come into view."""

    def __init__(self, reader: RunReader) -> None:
        self._reader = reader
        self.of = lru_cache(maxsize=1024)(self._read)

    def _read(self, row: Row) -> str:
        data = None
        with suppress(OSError):
            (data,) = self._reader.tasks([row])
        prompt = (data or {}).get("prompt")
        if isinstance(prompt, list) and prompt:
            prompt = text_of(chat_message(prompt[-1]))
        if not isinstance(prompt, str):
            prompt = jsonio.inline(own_fields(data)) if data else ""
        return " ".join(prompt[:_CHARS].split())
