"""Keeping credentials out of everything that a run writes, or a viewer shows."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from typing import Any

from vf_engine import jsonio
from vf_engine.events.records import Error
from vf_engine.redaction.credentials import is_stand_in, looks_random, variable_secrets
from vf_engine.redaction.pieces import SHORTEST_PIECE, Ends, piece_spans, places, telling_ends
from vf_engine.redaction.settings import HIDDEN

SHORTEST_IN_TRANSCRIPTS = 3
"""One or two characters can only be a stand-in."""
_LONG = 12
"""From this length, a secret doesn't turn up by chance in a word, an id or a field's name."""
_PIECE_IN_TRANSCRIPTS = 16
_PIECE_IN_DIAGNOSTICS = 8
"""This much of a key's start or end is hidden wherever it stands. Less is hidden beside a cut."""
_SHAPE_FIELDS = frozenset({"role", "type"})
_LABEL_FIELDS = _SHAPE_FIELDS | {
    "event",
    "status",
    "phase",
    "hook",
    "level",
    "purpose",
    "trigger",
    "source",
    "field",
    "id",
    "call_id",
    "tool_call_id",
    "key",
    "keys",
    "hash",
    "name",
    "agent",
    "inherited",
    "stop",
    "stops",
    "stop_condition",
    "finish_reason",
    "model",
    "harness",
    "engine",
    "url",
    "base_url",
    "endpoint",
    "socket",
    "workdir",
    "output_dir",
    "dir",
    "links",
    "kind",
    "path",
    "parent",
    "parent_id",
    "parent_status",
}
"""Readers go by these values, so a short secret that happens to match one is left there."""
_WORD_CHARACTER_BEFORE = re.compile(r"(?<=[^\W_])(?<!\\[nrt])")


class Redactor:
    def __init__(
        self, secrets: Iterable[str] = (), public: Iterable[str] = (), private: Iterable[str] = ()
    ) -> None:
        """A secret may only repeat something `public`, such as the model's name. A `private`
        value, such as any header's, is hidden in errors and the log, but not in transcripts."""
        self._public = "\n".join([HIDDEN, *public])
        self._private = self._spellings(value for value in private if len(value) > 3)
        self._values: set[str] = set()
        self._short: list[str] = []
        self._long: list[Ends] = []
        self._long_in_labels: list[Ends] = []
        self._long_in_diagnostics: list[Ends] = []
        self._encoded: list[bytes] = []
        self._signs: set[bytes] = set()
        """A JSON line with a secret, or a long piece of one, holds one of these."""
        self._faint_signs: set[bytes] = set()
        """And one with any piece, one of these. They take twice as long to look for."""
        self.longest = 0
        """The bytes of the longest secret."""
        # An env may use, and print, keys that the run itself never sends.
        self.learn([*secrets, *variable_secrets(os.environ)])

    def learn(self, secrets: Iterable[str]) -> bool:
        """Returns whether any was new."""
        if not (new := {*secrets} - self._values):
            return False
        self._values |= new
        spellings = self._spellings(self._values)
        self._short = [secret for secret in spellings if len(secret) < _LONG]
        long = [secret for secret in spellings if len(secret) >= _LONG]
        self._long = [telling_ends(key, _PIECE_IN_TRANSCRIPTS) for key in long]
        # Readers go by labels, such as ids, so a short piece that one holds by chance is left.
        self._long_in_labels = [
            Ends(key, key[:_PIECE_IN_TRANSCRIPTS], key[-_PIECE_IN_TRANSCRIPTS:]) for key in long
        ]
        self._long_in_diagnostics = [*map(_in_diagnostics, self._long)]
        self._encoded = [secret.encode(errors="surrogatepass") for secret in spellings]
        self.longest = max(map(len, self._encoded), default=0)
        self._signs = _signs_of(
            piece
            for secret in spellings
            for piece in (secret[:_PIECE_IN_TRANSCRIPTS], secret[-_PIECE_IN_TRANSCRIPTS:])
        )
        pieces = (piece for ends in self._long for piece in (ends.start, ends.end))
        self._faint_signs = _signs_of([*self._short, *pieces])
        return True

    def _spellings(self, values: Iterable[str]) -> list[str]:
        """Each as it is and as JSON spells it, and the lines of one that has several."""
        spellings = set()
        for value in values:
            if len(value) < SHORTEST_IN_TRANSCRIPTS or is_stand_in(value) or value in self._public:
                continue
            spellings |= {value, jsonio.inline(value)[1:-1], json.dumps(value)[1:-1]}
            spellings |= {line for line in value.splitlines() if len(line) >= _LONG}
        return sorted(spellings)

    @property
    def digest(self) -> bytes:
        """Of all that it hides, so that what was hidden by other rules is never taken for it."""
        known = [self._short, [ends.key for ends in self._long], self._private]
        return blake2b(json.dumps(known).encode(), digest_size=16).digest()

    def is_in(self, data: bytes) -> bool:
        return any(sign in data for sign in self._signs)

    def may_be_in(self, data: bytes) -> bool:
        """As `is_in`, but the few characters that a cut leaves count too."""
        return any(sign in data for sign in self._faint_signs)

    def records(self, lines: bytes) -> bytes:
        """JSON lines to be saved. Only strings change, so a secret that reads as a number breaks
        nothing."""
        return self._lines(lines, self.may_be_in)

    def lines(self, data: bytes) -> bytes:
        """Another program's JSON lines, which may not parse, or its log."""
        return self._lines(data, self.is_in)

    def _lines(self, data: bytes, is_suspect: Callable[[bytes], bool]) -> bytes:
        if not is_suspect(data):
            return data
        return b"\n".join(
            self._record(line) if is_suspect(line) else line for line in data.split(b"\n")
        )

    def _record(self, line: bytes) -> bytes:
        try:
            record = jsonio.loads(line)
            hidden = self.values(record)
        except (ValueError, RecursionError):
            return self.log(line)
        if not isinstance(record, dict):
            return self.log(line)
        return line if hidden == record else jsonio.dumps(hidden)

    def values(self, value: Any, labels: frozenset[str] = _LABEL_FIELDS) -> Any:
        """A JSON value. Its keys, and its `labels` fields, lose only long secrets."""
        if isinstance(value, str):
            return _hidden(value, _spans(value, self._short, self._long, _PIECE_IN_TRANSCRIPTS))
        if isinstance(value, list):
            return [self.values(item, labels) for item in value]
        if not isinstance(value, dict):
            return value
        hidden = {}
        for key, item in value.items():
            if key in labels and not isinstance(item, dict):
                item = self._label(item)
            else:
                item = self.values(item, _SHAPE_FIELDS if _is_authored(key, item) else labels)
            hidden[self._label(key)] = item
        return hidden

    def _label(self, value: Any) -> Any:
        if isinstance(value, str):
            return _hidden(value, _spans(value, [], self._long_in_labels, _PIECE_IN_TRANSCRIPTS))
        if isinstance(value, list):
            return [self._label(item) for item in value]
        return self.values(value)

    def error(self, message: str) -> str:
        return self._diagnostic(message.encode(errors="backslashreplace").decode())

    def log(self, data: bytes) -> bytes:
        text = self._diagnostic(data.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def _diagnostic(self, text: str) -> str:
        whole = [*self._short, *self._private]
        return _hidden(text, _spans(text, whole, self._long_in_diagnostics, _PIECE_IN_DIAGNOSTICS))

    def hide_in(self, error: Error) -> Error:
        error.message = self.error(error.message)
        error.traceback = error.traceback and self.error(error.traceback)
        return error

    def cut_before(self, data: bytes | bytearray, cut: int) -> int:
        """The nearest place at or before `cut` that splits no secret."""
        while across := self._across(data, cut):
            cut = across[0]
        return cut

    def cut_after(self, data: bytes | bytearray, cut: int) -> int:
        while across := self._across(data, cut):
            cut = across[1]
        return cut

    def _across(self, data: bytes | bytearray, cut: int) -> tuple[int, int] | None:
        for secret in self._encoded:
            start = data.find(secret, max(0, cut - len(secret) + 1), cut + len(secret) - 1)
            if start >= 0:
                return start, start + len(secret)
        return None

    def settled(self, data: bytes) -> int:
        """How much of a stream can be passed on. The rest may yet turn out to start a secret."""
        cut = len(data)
        for secret in self._encoded:
            start = data.find(secret[:1], max(0, len(data) - len(secret) + 1), cut)
            while start >= 0 and not secret.startswith(data[start:]):
                start = data.find(secret[:1], start + 1, cut)
            if start >= 0:
                cut = start
        return self.cut_before(data, cut)


def _is_authored(key: str, value: Any) -> bool:
    """Whether an env chose the names of the fields inside. A saved task has a hash beside them."""
    is_task_data = key == "task" and isinstance(value, dict) and "hash" not in value
    return is_task_data or key in ("info", "data")


def _in_diagnostics(ends: Ends) -> Ends:
    """An error isn't data, so there a bare key's piece counts even if it reads as a word."""
    is_bare = looks_random(ends.key) and " " not in ends.key
    return telling_ends(ends.key, SHORTEST_PIECE) if is_bare else ends


def _signs_of(pieces: Iterable[str]) -> set[bytes]:
    """As each JSON writer spells them."""
    return {
        sign
        for piece in pieces
        for sign in (jsonio.dumps(piece)[1:-1], json.dumps(piece)[1:-1].encode())
    }


def _spans(
    text: str, secrets: list[str], keys: list[Ends], piece: int
) -> Iterator[tuple[int, int]]:
    """Where `secrets` are whole, and where `keys` are whole or cut."""
    for ends in keys:
        yield from piece_spans(text, ends, piece)
    for secret in secrets:
        for start in places(text, secret):
            end = start + len(secret)
            if not (_could_be_in_a_word(secret) and _is_in_a_word(text, start, end)):
                yield start, end


def _could_be_in_a_word(secret: str) -> bool:
    """The password "post" is not in "postpone", nor 1234 in 51234."""
    return len(secret) < 8 and (secret.isalpha() or secret.isdigit() or len(secret) < 5)


def _is_in_a_word(text: str, start: int, end: int) -> bool:
    return bool(_WORD_CHARACTER_BEFORE.match(text, start)) or text[end : end + 1].isalnum()


def _hidden(text: str, spans: Iterable[tuple[int, int]]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join([*parts, text[done:]])
