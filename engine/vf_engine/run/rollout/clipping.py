"""Cutting long output in the middle."""

from vf_engine.redaction.redactor import Redactor
from vf_engine.run.rollout.conversation import BYTES_PER_TOKEN


class ClippedOutput:
    """Collects any amount of text in bounded memory, keeping its head and its tail.

    A secret that lies across a cut goes with the middle, since half of one can't be recognised.
    """

    def __init__(self, limit: int, redactor: Redactor) -> None:
        self._limit = limit
        self._redactor = redactor
        self._kept = limit + redactor.longest
        self._head = bytearray()
        self._tail = bytearray()
        self._bytes = 0
        self._chars = 0
        self._lines = 1

    def write(self, text: str) -> None:
        data = text.encode(errors="surrogatepass")
        self._bytes += len(data)
        self._chars += len(text)
        self._lines += text.count("\n")
        self._head += data[: self._kept - len(self._head)]
        self._tail += data[-self._kept :]
        del self._tail[: -self._kept]

    def __str__(self) -> str:
        """In verifiers' format, so that a model sees the same result on either engine."""
        if self._bytes <= self._limit:
            return self._head.decode(errors="surrogatepass")
        half = self._limit // 2
        head = self._head[: self._redactor.cut_before(self._head, half)]
        tail = self._tail[self._redactor.cut_after(self._tail, len(self._tail) - half) :]
        dropped = self._bytes - len(head) - len(tail)
        tokens = -(-self._chars // BYTES_PER_TOKEN)
        return (
            f"Warning: truncated output (original token count: {tokens})\n"
            f"Total output lines: {self._lines}\n\n{head.decode(errors='ignore')}\n"
            f"[... {dropped} bytes truncated ...]\n{tail.decode(errors='ignore')}"
        )


def cut_middle(text: str, limit: int, redactor: Redactor) -> str:
    output = ClippedOutput(limit, redactor)
    output.write(text)
    return str(output)


def cut_end(text: str, length: int, redactor: Redactor) -> str:
    """The first `length` characters, less the start of a secret that runs past them."""
    data = text[: length + redactor.longest].encode(errors="surrogatepass")
    cut = redactor.cut_before(data, len(text[:length].encode(errors="surrogatepass")))
    return data[:cut].decode(errors="surrogatepass")
