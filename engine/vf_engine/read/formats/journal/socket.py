"""A viewer's end of a live run's socket: tokens in, commands out."""

import socket
import time

from vf_engine import jsonio
from vf_engine.events import live
from vf_engine.read.store.run import RunStore

_ANSWER_SECONDS = 10


class RunSocket:
    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._socket: socket.socket | None = None
        self._watched: str | None = None
        self._received = b""

    def take_tokens(self) -> bool:
        path = self._store.started.socket
        if path and path != self._watched and self._store.is_live:
            self.close()
            self._watched = path
            try:
                self._socket = self._connect(live.Command("watch"), 0.05)
                self._socket.setblocking(False)
            except OSError:
                # A run on another machine's disk has everything but its live tokens.
                return False
        if self._socket is None:
            return False
        pieces = [self._received]
        try:
            while data := self._socket.recv(1 << 20):
                pieces.append(data)
            self.close()
        except BlockingIOError:
            pass
        except OSError:
            self.close()
        *lines, self._received = b"".join(pieces).split(b"\n")
        for line in lines:
            news = jsonio.decode(line, live.news)
            if isinstance(news, str):
                self._store.last_words = news
            else:
                for delta in news:
                    self._store.stream(delta, time.time())
        return bool(lines)

    def _connect(self, command: live.Command, timeout: float) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(timeout)
            connection.connect(self._store.started.socket or "")
            connection.sendall(jsonio.dumps(command) + b"\n")
        except OSError:
            connection.close()
            raise
        return connection

    def command(self, command: live.Command) -> live.Answer:
        try:
            with (
                self._connect(command, _ANSWER_SECONDS) as connection,
                connection.makefile("rb") as file,
            ):
                return jsonio.decode(file.readline(), live.answers)
        except TimeoutError:
            return live.Answer(False, "the run is busy, and will obey when it can")
        except (OSError, ValueError) as error:
            return live.Answer(
                False, f"can't reach the run, which may be on another machine: {error}"
            )

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._received = None, b""
