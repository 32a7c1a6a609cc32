"""Keeping keys and header values out of everything that a run writes, or a viewer shows."""

import os
from collections.abc import Iterable
from typing import Any

from vf_engine import jsonio
from vf_engine.config.hiding import HIDDEN
from vf_engine.events.records import Error

SHORTEST_IN_DIAGNOSTICS = 4
SHORTEST_IN_TRANSCRIPTS = 12
"""A shorter value is a stand-in such as "EMPTY", and hiding it would garble ordinary words."""
SHORTEST_UNUSED_KEY = 20


def _hidden(data: bytes, forms: list[bytes]) -> bytes:
    for form in forms:
        data = data.replace(form, HIDDEN.encode())
    return data


class Scrubber:
    def __init__(self, secrets: Iterable[str] = (), public: Iterable[str] = ()) -> None:
        """A header may only repeat something `public`, such as the model's name."""
        values = {*secrets}
        # An env may use, and print, keys that the run itself never sends.
        values |= {
            value.strip()
            for name, value in os.environ.items()
            if name.endswith(("_KEY", "_TOKEN", "_SECRET")) and len(value) >= SHORTEST_UNUSED_KEY
        }
        self._public = "\n".join(public)
        self._values: set[str] = set()
        self._forms: list[bytes] = []
        self._long: list[str] = []
        self._long_in_json: list[bytes] = []
        self.learn(values)

    def learn(self, secrets: Iterable[str]) -> None:
        if not (new := {*secrets} - self._values):
            return
        self._values |= new
        kept = [
            v for v in self._values if len(v) >= SHORTEST_IN_DIAGNOSTICS and v not in self._public
        ]
        kept.sort(key=len, reverse=True)
        self._forms = [form for v in kept for form in {v.encode(), jsonio.dumps(v)[1:-1]}]
        self._long = [value for value in kept if len(value) >= SHORTEST_IN_TRANSCRIPTS]
        self._long_in_json = [jsonio.dumps(value)[1:-1] for value in self._long]

    def records(self, lines: bytes) -> bytes:
        """JSON lines. Only strings change, so a secret that reads as a number breaks nothing."""
        if not self.is_in(lines):
            return lines
        return b"\n".join(
            jsonio.dumps(self.values(jsonio.loads(line))) if self.is_in(line) else line
            for line in lines.split(b"\n")
        )

    def lines(self, data: bytes) -> bytes:
        """Another program's JSON lines, which may not parse."""
        return _hidden(data, self._long_in_json)

    def values(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret in self._long:
                value = value.replace(secret, HIDDEN)
        elif isinstance(value, list):
            return [self.values(item) for item in value]
        elif isinstance(value, dict):
            return {self.values(key): self.values(item) for key, item in value.items()}
        return value

    def log(self, data: bytes) -> bytes:
        return _hidden(data, self._forms)

    def error(self, message: str) -> str:
        return self.log(message.encode(errors="backslashreplace")).decode()

    def hide_in(self, error: Error) -> Error:
        error.message = self.error(error.message)
        error.traceback = error.traceback and self.error(error.traceback)
        return error

    def is_in(self, data: bytes) -> bool:
        return any(form in data for form in self._long_in_json)
