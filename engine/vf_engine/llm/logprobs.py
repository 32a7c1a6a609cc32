"""Reading the logprobs that an endpoint sends with a reply."""

from codecs import getincrementaldecoder
from contextlib import suppress
from typing import Any

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int
from vf_engine.events.logprobs import Alternative, SampledToken
from vf_engine.jsonio import Json

_ID_PREFIX = "token_id:"
"""vLLM names tokens so under `return_tokens_as_token_ids`."""


class Logprobs:
    """Those of one reply, in any number of pieces."""

    def __init__(self) -> None:
        self.tokens: list[SampledToken] = []
        self._utf8 = getincrementaldecoder("utf-8")("replace")

    def add_choice(self, logprobs: Any, token_ids: Any) -> None:
        logprobs = as_dict(logprobs)
        self.add(logprobs.get("content") or logprobs.get("refusal"), token_ids)

    def add(self, entries: Any, token_ids: Any = None) -> None:
        entries = as_dicts(entries)
        has_ids = type(token_ids) is list and len(token_ids) == len(entries)
        for place, entry in enumerate(entries):
            text, logprob, id = _read(entry)
            if type(data := entry.get("bytes")) is list and data:
                # A character that spans several tokens goes to the last of them.
                with suppress(TypeError, ValueError):
                    text = self._utf8.decode(bytes(data))
            others = tuple(Alternative(*_read(e)) for e in as_dicts(entry.get("top_logprobs")))
            id = as_int(token_ids[place]) if has_ids else id
            self.tokens.append(SampledToken(text, logprob, id, others))


def _read(entry: Json) -> tuple[str | None, float | None, int | None]:
    text, logprob = entry.get("token"), as_float(entry.get("logprob"))
    if type(text) is not str:
        return None, logprob, as_int(entry.get("id"))
    if text.startswith(_ID_PREFIX):
        return None, logprob, as_int(text.removeprefix(_ID_PREFIX))
    return text.encode(errors="replace").decode(), logprob, as_int(entry.get("id"))
