"""A few words for a task: its name, or what sets it apart from the other tasks of its run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.jsonio import Json, dotted
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.store.task_data import own_fields

LABEL_CHARS = 200
_READ_CHARS = 30_000
_WORD = re.compile(r"\S+\n?")
_PHRASE = 3
"""So many words in a row, in most tasks, are their template's."""
_LEAD_IN = 2
"""Words of the template that are kept before the task's own, as in "capital of Peru?"."""
_LONGEST_KEPT = 4
"""A longer stretch of the template is left out."""
_LINKS = {"a", "an", "the", "of", "in", "on", "to", "for", "and", "is"}
_NOT_TELLING = ("idx", "prompt", "system_prompt")
_NAMES = ("name", "title", "question")
_TELLING = re.compile("question|title|description|instruction|purpose|name", re.IGNORECASE)

Phrase = tuple[str, ...]


class Template:
    """What a sample of tasks have in common."""

    def __init__(self, sample: Sequence[Json]) -> None:
        phrases: Counter[Phrase] = Counter()
        fields: Counter[tuple[str, str]] = Counter()
        for data in sample:
            phrases.update({phrase for text in _texts(data) for phrase in _phrases(_words(text))})
            fields.update(_fields(data).items())
        most = max(1, len(sample) / 2)
        self._phrases = {phrase for phrase, tasks in phrases.items() if tasks > most}
        self._fields = {field for field, tasks in fields.items() if tasks > most}

    def label(self, data: Json) -> str:
        fields = _fields(data)
        differing = {key: text for key, text in fields.items() if (key, text) not in self._fields}
        for key in _NAMES:
            # A number says no more than the episode's id does.
            if any(map(str.isalpha, differing.get(key, ""))):
                return differing[key]
        texts = _texts(data)
        if own := next(filter(None, map(self._own_words, texts)), ""):
            return own
        return _listed(differing) or (_short(texts[0]) if texts else _listed(fields))

    def _own_words(self, text: str) -> str:
        words = _words(text)
        is_shared = [phrase in self._phrases for phrase in _phrases(words)]
        kept: list[str] = []
        end = size = 0
        for place, word in enumerate(words):
            # The phrases that start here, with their padding, are those that hold the word.
            if any(is_shared[place : place + _PHRASE]):
                continue
            if place - end > _LONGEST_KEPT or (not kept and place):
                end = _lead_in(words, place)
                kept += ["… "] if kept else []
            kept += [f"{each.rstrip()} " for each in words[end : place + 1]]
            end, size = place + 1, size + len(word)
            if size > LABEL_CHARS:
                break
        if kept and len(words) - end <= _LONGEST_KEPT:
            kept += [f"{each} " for each in words[end:]]
        return _short("".join(kept)).rstrip(",;:")


def _starts_sentence(words: list[str], place: int) -> bool:
    return place == 0 or words[place - 1].endswith(("\n", ".", "?", "!", ":"))


def _lead_in(words: list[str], place: int) -> int:
    """Where to start so that the word at `place` makes sense."""
    near = range(place, max(-1, place - _LEAD_IN - 2), -1)
    start = next((at for at in near if _starts_sentence(words, at)), None)
    if start is not None:
        return start
    return place - 1 if words[place - _LEAD_IN] in _LINKS else place - _LEAD_IN


def _words(text: str) -> list[str]:
    return _WORD.findall(text[:_READ_CHARS])


def _phrases(words: list[str]) -> Iterator[Phrase]:
    """Padded at each end, so that a template's first and last words count too."""
    padding = [""] * (_PHRASE - 1)
    padded = [*padding, *map(str.rstrip, words), *padding]
    return zip(*(padded[start:] for start in range(_PHRASE)), strict=False)


def _texts(data: Json) -> list[str]:
    """Those of its prompt, the last message first."""
    prompt = data.get("prompt")
    messages = map(chat_message, as_dicts(prompt)[::-1]) if isinstance(prompt, list) else ()
    contents = [prompt] if isinstance(prompt, str) else [each.get("content") for each in messages]
    texts = [
        " ".join(as_text(as_dict(part).get("text")) for part in content)
        if isinstance(content, list)
        else as_text(content)
        for content in [*contents, data.get("system_prompt")]
    ]
    return [text for text in texts if text.strip()]


def _fields(data: Json) -> dict[str, str]:
    own = {key: value for key, value in own_fields(data).items() if key not in _NOT_TELLING}
    return {
        key: _short(str(value))
        for key, value in dotted(own).items()
        if isinstance(value, str | int | float) and value != ""
    }


def _listed(fields: dict[str, str]) -> str:
    """Words that describe the task come first, and need no name."""
    named = [(key.rpartition(".")[2], text) for key, text in fields.items()]
    named.sort(key=lambda field: field[0] == "answer")
    telling = [text for name, text in named if _TELLING.search(name) and " " in text]
    return _short(" · ".join(telling or [f"{name}: {text}" for name, text in named]))


def _short(text: str) -> str:
    return " ".join(text[: 4 * LABEL_CHARS].split())[:LABEL_CHARS]
