"""Cutting long output in the middle."""

from vf_engine.rollouts.conversation import BYTES_PER_TOKEN


class ClippedOutput:
    """Collects any amount of text in bounded memory, keeping its head and its tail."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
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
        self._head += data[: self._limit - len(self._head)]
        self._tail += data[-self._limit :]
        del self._tail[: -self._limit]

    def __str__(self) -> str:
        """In verifiers' format, so that a model sees the same result on either engine."""
        if self._bytes <= self._limit:
            return self._head.decode(errors="surrogatepass")
        half = self._limit // 2
        head, tail = self._head[:half], self._tail[len(self._tail) - half :]
        tokens = -(-self._chars // BYTES_PER_TOKEN)
        return (
            f"Warning: truncated output (original token count: {tokens})\n"
            f"Total output lines: {self._lines}\n\n{head.decode(errors='ignore')}\n"
            f"[... {self._bytes - 2 * half} bytes truncated ...]\n{tail.decode(errors='ignore')}"
        )


def cut_middle(text: str, limit: int) -> str:
    output = ClippedOutput(limit)
    output.write(text)
    return str(output)
