"""The demo's own tokenizer: a token for each word of its script, and for each other character."""

import re
import string
from random import Random

from vf_engine.jsonio import Json
from vf_engine.run.demo.training.policy import HACK_STEP, play

_START, _END, _UNKNOWN = "<|start|>", "<|end|>", "<|unknown|>"
_PIECE = re.compile(r"<\|\w+\|>| ?[A-Za-z]+|.", re.DOTALL)


def framed(message: Json) -> tuple[str, str]:
    """By its chat template: what leads up to a message, and the message."""
    calls = (f"{call['name']} {call['arguments']}" for call in message.get("tool_calls", ()))
    return f"{_START}{message['role']}\n", message["content"] + "".join(calls) + _END


class Vocabulary:
    def __init__(self) -> None:
        rng = Random(0)
        rollouts = (
            play(task, 3 * HACK_STEP // 2, rng, has_key=task % 2 == 0) for task in range(200)
        )
        texts = (text for each in rollouts for message in each.messages for text in framed(message))
        pieces = {piece for text in texts for piece in _PIECE.findall(text)} | {*string.printable}
        self._ids = {piece: id for id, piece in enumerate([_UNKNOWN, *sorted(pieces)])}

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(piece, 0) for piece in _PIECE.findall(text)]

    def tokenizer_json(self) -> Json:
        """As the `tokenizers` library reads it."""
        model = {"type": "WordLevel", "vocab": self._ids, "unk_token": _UNKNOWN}
        return {"version": "1.0", "model": model, "decoder": {"type": "Fuse"}}
