"""Reading a response's body as server-sent events, or as one JSON value if it isn't a stream."""

from collections.abc import Callable

from vf_engine import jsonio
from vf_engine.jsonio import Json
from vf_engine.llm.faults import CallFailure

MAX_REPLY_BYTES = 256 << 20
_DATA_LINE = (b"data:", b"\xef\xbb\xbfdata:")
_UNREADABLE = "the stream held a chunk that can't be read"

ReadEvent = Callable[[bytes], bool]
"""Takes the data of one event, and returns False if that is not whole JSON."""


class SseReader:
    """Feed it the body in any pieces, then call `finish`. Both raise CallFailure."""

    def __init__(self) -> None:
        self._size = 0
        self._unfinished_line: list[bytes] = []
        self._unfinished_data = b""
        self._other_lines: list[bytes] = []
        self._is_done = False
        self._is_stream = False

    def feed(self, data: bytes, read: ReadEvent) -> None:
        self._size += len(data)
        if self._size > MAX_REPLY_BYTES:
            raise CallFailure(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB", 400)
        whole = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if whole:
            lines = b"".join([*self._unfinished_line, data[:whole]]).splitlines()
            self._unfinished_line.clear()
            for line in lines:
                if line:
                    self._read_line(line, read)
        if whole < len(data):
            self._unfinished_line.append(data[whole:])

    def finish(self, read: ReadEvent) -> None:
        self.feed(b"\n", read)
        if self._is_stream:
            return
        # A server that ignores `stream` answers with one JSON object.
        body = b"\n".join(self._other_lines)
        if not read(body):
            shown = body[: 1 << 16].decode(errors="replace") or "nothing"
            raise CallFailure(
                f"the endpoint answered 200 with no chat completion: {shown}", not_a_chat=True
            )

    def check_all_read(self) -> None:
        if self._unfinished_data:
            raise CallFailure(_UNREADABLE)

    def _read_line(self, line: bytes, read: ReadEvent) -> None:
        if not line.startswith(_DATA_LINE):
            if not self._is_stream:
                self._other_lines.append(line)
            return
        self._is_stream = True
        data = line.partition(b":")[2].strip()
        if data == b"[DONE]":
            self._is_done = True
        elif data and not self._is_done:
            # Some servers leave out the blank line between events, and others spread one event
            # over several lines. So an event ends where its JSON does.
            joined = self._unfinished_data + data
            if read(joined):
                self._unfinished_data = b""
            elif self._unfinished_data and data.startswith(b'{"') and read(data):
                raise CallFailure(_UNREADABLE)
            else:
                self._unfinished_data = joined


def event_bytes(data: Json, name: str | None = None) -> bytes:
    head = f"event: {name}\n".encode() if name else b""
    return head + b"data: " + jsonio.dumps(data) + b"\n\n"
