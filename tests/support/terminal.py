"""`vf-tui` in a real pseudo-terminal, read through a terminal emulator."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios

import pyte

from support.runs import COMMAND, until

_BECOME_FOREGROUND = """
import fcntl, os, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""


class Terminal:
    def __init__(self, *arguments, size=(80, 24), program=COMMAND):
        self._master, self._slave = pty.openpty()
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self._modes = termios.tcgetattr(self._slave)
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self.output = b""
        variables = {
            name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")
        }
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BECOME_FOREGROUND, program, *map(str, arguments)],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=variables | {"TERM": "xterm-256color", "LANG": "C.UTF-8"},
            start_new_session=True,
        )

    def read(self, timeout=0.0):
        """Whatever has been written, without emulating it."""
        return (
            os.read(self._master, 1 << 16)
            if select.select([self._master], [], [], timeout)[0]
            else b""
        )

    @property
    def text(self):
        while data := self.read():
            self.output += data
            self._stream.feed(data)
        return "\n".join(self._screen.display)

    def see(self, words):
        until(lambda: words in self.text, repr(words))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def exit_status(self):
        until(lambda: self.text and self.process.poll() is not None, "vf-tui to exit")
        assert self.text
        return self.process.returncode

    @property
    def is_restored(self):
        entered, left = (self.output.count(b"\x1b[?1049" + end) for end in (b"h", b"l"))
        return entered == left and termios.tcgetattr(self._slave) == self._modes

    def close(self):
        """As a closed window or a dropped ssh session does."""
        if self._master is not None:
            os.close(self._master), os.close(self._slave)
            self._master = None
