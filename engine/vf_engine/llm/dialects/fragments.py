"""Putting together the values that a chat stream sends in fragments."""

import re
from dataclasses import dataclass, field
from typing import Any

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_text
from vf_engine.jsonio import Json

_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_TEXT_KEYS = {"reasoning.text": "text", "reasoning.summary": "summary", "text": "text"}
"""The types of part whose text is streamed, each with the key that holds it."""
_IDENTITY = ("id", "index", "format", "signature")


def joined(pieces: list[str]) -> str:
    whole = "".join(pieces)
    if not whole.isascii() and _SURROGATE_PAIR.search(whole):
        # The two halves of one character came in different chunks.
        return whole.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return whole


class Attachments:
    """Fields that we know nothing about. Text and lists grow, and tables merge."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._pieces: dict[str, list[str]] = {}

    def add(self, name: str, value: Any, *, may_repeat: bool = True) -> None:
        if value is None:
            return
        if isinstance(value, str):
            pieces = self._pieces.setdefault(name, [])
            # A label or a signature may be repeated, whole, on every chunk.
            if value and not (may_repeat and pieces == [value]):
                pieces.append(value)
        elif isinstance(value, dict):
            if not isinstance(nested := self._values.get(name), Attachments):
                nested = self._values[name] = Attachments()
            for key, member in value.items():
                nested.add(key, member)
        elif isinstance(value, list) and isinstance(items := self._values.get(name), list):
            if items != value:
                items += value
        else:
            self._values[name] = value

    def whole(self) -> Json:
        fields: Json = {name: joined(pieces) for name, pieces in self._pieces.items()}
        for name, value in self._values.items():
            fields[name] = value.whole() if isinstance(value, Attachments) else value
        return fields


@dataclass(slots=True)
class _Part:
    fields: Json
    pieces: list[str] = field(default_factory=list)


class Parts:
    """A list of typed parts, such as `reasoning_details`. A fragment of the same type and
    identity as the last one continues its text."""

    def __init__(self) -> None:
        self._parts: list[_Part] = []

    def add(self, fragment: Json) -> str:
        """Returns the fragment's text."""
        kind = as_text(fragment.get("type"))
        if kind == "thinking":
            piece = _thinking_text(fragment.get("thinking"))
        elif kind in _TEXT_KEYS:
            piece = as_text(fragment.get(_TEXT_KEYS[kind]))
        else:
            self._parts.append(_Part(fragment))
            return ""
        if self._parts and _continues(self._parts[-1].fields, fragment):
            given = {name: value for name, value in fragment.items() if value not in (None, "")}
            self._parts[-1].fields |= given
        else:
            self._parts.append(_Part(dict(fragment)))
        if piece:
            self._parts[-1].pieces.append(piece)
        return piece

    def whole(self) -> list[Json]:
        return [_with_text(part) if part.pieces else part.fields for part in self._parts]


def _continues(last: Json, fragment: Json) -> bool:
    return last.get("type") == fragment["type"] and all(
        last.get(name) in (None, "") or fragment.get(name) in (None, "", last[name])
        for name in _IDENTITY
    )


def _thinking_text(thinking: Any) -> str:
    """Mistral nests text parts in it."""
    if isinstance(thinking, list):
        return "".join(as_text(as_dict(part).get("text")) for part in thinking)
    return as_text(thinking)


def _with_text(part: _Part) -> Json:
    fields, whole = part.fields, joined(part.pieces)
    if fields["type"] != "thinking":
        return {**fields, _TEXT_KEYS[fields["type"]]: whole}
    is_nested = isinstance(fields.get("thinking"), list)
    return {**fields, "thinking": [{"type": "text", "text": whole}] if is_nested else whole}


@dataclass(slots=True)
class PendingCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    attached: Attachments = field(default_factory=Attachments)

    def is_continued_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Gemini and Ollama have sent parallel calls under one index, some with no ids."""
        if call_id and self.id:
            return call_id == self.id
        if not self.arguments:
            return True
        if name and name != self.name:
            return False
        return not (arguments.lstrip().startswith("{") and self._has_whole_arguments())

    def _has_whole_arguments(self) -> bool:
        if not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            jsonio.loads("".join(self.arguments).encode(errors="backslashreplace"))
        except (ValueError, RecursionError):
            return False
        return True
