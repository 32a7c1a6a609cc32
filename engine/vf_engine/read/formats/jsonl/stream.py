"""Walking a large JSON document a value at a time, without holding all of it."""

import json
import re
from collections.abc import Iterator
from typing import IO

from vf_engine.read.formats.jsonl.parsing import BOM

_FIRST_BYTES = 1 << 16
_BLANK = re.compile(r"[ \t\r\n]*")
_CUT_SHORT = "it is cut short"
_NEAR_THE_END = 16
"""A fault this close to the end of what was read may be a token that goes on."""
_scan = json.JSONDecoder(strict=False).raw_decode


class JsonStream:
    """Its methods raise ValueError or RecursionError."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        """`limit` is the most bytes of one value."""
        self._file, self._limit = file, limit
        # Latin-1 makes a character of each byte, so that places in the text are those in the file.
        self._text = file.read(_FIRST_BYTES).decode("latin-1")
        self._place = len(BOM) if self._text.startswith(BOM.decode("latin-1")) else 0
        self._passed = 0

    @property
    def offset(self) -> int:
        return self._passed + self._place

    def skip_to(self, offset: int) -> None:
        """As if all before it had been read."""
        self._file.seek(offset)
        self._text, self._place, self._passed = "", 0, offset

    def _read_more(self) -> bool:
        rest = self._text[self._place :]
        if len(rest) > self._limit:
            raise ValueError(f"it is over the limit of {self._limit >> 20} MB for one record")
        more = self._file.read(min(max(_FIRST_BYTES << 2, len(rest)), self._limit + 1 - len(rest)))
        self._passed += self._place
        self._text, self._place = rest + more.decode("latin-1"), 0
        return bool(more)

    def peek(self) -> str:
        """The next character that isn't blank, or nothing at the end."""
        while True:
            blank = _BLANK.match(self._text, self._place)
            self._place = blank.end() if blank else self._place
            if self._place < len(self._text) or not self._read_more():
                return self._text[self._place : self._place + 1]

    def _take(self, wanted: str) -> str:
        if not (found := self.peek()):
            raise ValueError(_CUT_SHORT)
        if found not in wanted:
            raise ValueError(f"it is not valid JSON at byte {self.offset:,}")
        self._place += 1
        return found

    def value(self) -> bytes:
        """The next one, unparsed."""
        self.peek()
        while True:
            try:
                _, end = _scan(self._text, self._place)
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated")
                if not is_open and error.pos < len(self._text) - _NEAR_THE_END:
                    place = self._passed + error.pos
                    raise ValueError(f"it is not valid JSON at byte {place:,}") from None
                if not self._read_more():
                    raise ValueError(_CUT_SHORT) from None
                continue
            length = end - self._place
            if end < len(self._text) - _NEAR_THE_END or not self._read_more():
                start, self._place = self._place, self._place + length
                return self._text[start : self._place].encode("latin-1")

    def items(self) -> Iterator[bytes]:
        """Of the array that comes next."""
        self._take("[")
        while self.peek() != "]":
            yield self.value()
            if self._take(",]") == "]":
                return
        self._take("]")

    def keys(self) -> Iterator[str]:
        """Of the object that comes next. The caller takes each one's value before the next key."""
        self._take("{")
        while self.peek() != "}":
            key = json.loads(self.value())
            self._take(":")
            yield str(key)
            if self._take(",}") == "}":
                return
        self._take("}")
