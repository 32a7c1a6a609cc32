"""Keeping keys and header values out of everything that a run writes."""

import os
from collections.abc import Iterable

from pydantic import SecretStr

from vf_engine import jsonio
from vf_engine.config.hiding import HIDDEN

SHORTEST_IN_DIAGNOSTICS = 4
SHORTEST_IN_TRANSCRIPTS = 12
"""A shorter value is a stand-in such as "EMPTY", and hiding it would garble ordinary words."""
SHORTEST_UNUSED_KEY = 20


class Scrubber:
    def __init__(self, secrets: Iterable[SecretStr] = ()) -> None:
        values = {secret.get_secret_value() for secret in secrets}
        # An env may use, and print, keys that the run itself never sends.
        values |= {
            value.strip()
            for name, value in os.environ.items()
            if name.endswith(("API_KEY", "_TOKEN")) and len(value) >= SHORTEST_UNUSED_KEY
        }
        forms = {form for value in values for form in (value.encode(), jsonio.dumps(value)[1:-1])}
        self._secrets = sorted(forms, key=len, reverse=True)

    def records(self, data: bytes) -> bytes:
        return self._hide(data, SHORTEST_IN_TRANSCRIPTS)

    def log(self, data: bytes) -> bytes:
        return self._hide(data, SHORTEST_IN_DIAGNOSTICS)

    def error(self, message: str) -> str:
        return self.log(message.encode(errors="backslashreplace")).decode()

    def _hide(self, data: bytes, shortest: int) -> bytes:
        for secret in self._secrets:
            if len(secret) >= shortest:
                data = data.replace(secret, HIDDEN.encode())
        return data
