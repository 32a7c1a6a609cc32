"""The words and short phrases that several episodes share."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from operator import and_
from typing import NamedTuple

from vf_engine.read.analysis.content.texts import Place
from vf_engine.read.analysis.findings.features import Feature, Wording
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.patterns import escaped
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.terms import Term

_WORD = r"\w+(?:['’./-]\w+)*"
# Anything but one space between two words is a token too, and no phrase crosses it.
_TOKEN = re.compile(rf"{_WORD}|</?\w+>|[^\w <]+|<| {{2,}}")
_AFTER = re.compile(rf"[,:]? {_WORD}")
_BEFORE = re.compile(rf"{_WORD}[,:]? \Z")
_IS_WORD = re.compile(r"\w|</?\w")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be been by for from has have in into is it its of on or our s so t
        that the their then there these they this those to was we were which will with you your
        i me my he she his her us also each""",
    )
)
_FIXED = 3
_LONGEST_WORD = 40
_LONGEST_PHRASE = 48
_VERBS: dict[Place, tuple[str, str, float]] = {
    "said": ("Saying {}", "Not saying {}", 1.0),
    "thought": ("Thinking {}", "Not thinking {}", 0.97),
    "result": ("Getting {} from a tool", "Not getting {} from a tool", 0.93),
    "prompt": ("A prompt that says {}", "A prompt that doesn't say {}", 0.88),
}


class Phrases(NamedTuple):
    """Of those that are in the same episodes, only one is kept."""

    words: list[Feature]
    longer: list[Feature]
    """Of two or three words."""
    fixed: list[Feature]
    """Longer still: several phrases that only ever come together, as those of a habit do."""


def phrases(sample: Sample, place: Place) -> Steps[Phrases]:
    texts = [each.words.texts[place] for each in sample.episodes]
    least = max(3, len(texts) // 100 if len(texts) < 1000 else 10)
    tokens, shared = [], dict[str, str]()
    for text in texts:
        found = _TOKEN.findall(text)
        tokens.append(list(map(shared.setdefault, found, found)))
        yield
    is_word = {t for t in shared if len(t) <= _LONGEST_WORD and _IS_WORD.match(t)}.__contains__
    starts = [list(map(is_word, some)) for some in tokens]
    """For each token, whether a phrase of the present length that begins there may be common."""
    features: dict[bytes, tuple[int, Feature]] = {}
    alike: Counter[bytes] = Counter()
    for length in (1, 2, 3):
        having = yield from _common(tokens, starts, length, least)
        for count, (phrase, places) in enumerate(having.items()):
            alike[key := places.tobytes()] += 1
            if len(places) < len(texts) and key not in features and _says(phrase):
                wording = partial(_wording, place, phrase, texts, places)
                features[key] = length, Feature(places, place, wording, _VERBS[place][2])
            if not count % 2000:
                yield
    result = Phrases([], [], [])
    for key, (length, feature) in features.items():
        kind = result.words if length == 1 else result.longer
        (result.fixed if alike[key] >= _FIXED else kind).append(feature)
    return result


def _grams(tokens: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(tokens[start:] for start in range(length)), strict=False)


def _common(
    tokens: list[list[str]], starts: list[list[bool]], length: int, least: int
) -> Steps[dict[str, "array[int]"]]:
    """The episodes of each common phrase. It leaves `starts` ready for the next length, since a
    phrase is common only if both of its shorter parts are."""
    counts: Counter[str] = Counter()
    for some, may_start in zip(tokens, starts, strict=True):
        counts.update(set(map(" ".join, compress(_grams(some, length), may_start))))
        yield
    common = {phrase for phrase, count in counts.items() if count >= least}
    del counts
    having: dict[str, array[int]] = defaultdict(partial(array, "H"))
    for place, some in enumerate(tokens):
        yield
        if not any(starts[place]):
            continue
        grams = list(map(" ".join, _grams(some, length)))
        for phrase in sorted(common.intersection(grams)):
            having[phrase].append(place)
        if length < 3:
            is_common = list(map(common.__contains__, grams))
            starts[place] = list(map(and_, is_common, is_common[1:]))
    return having


def _says(phrase: str) -> bool:
    """Whether it has a word that means something alone."""
    return any(word not in _FILLER and not word[0].isdigit() for word in phrase.split(" "))


def _wording(place: Place, phrase: str, texts: list[str], having: Sequence[int]) -> Wording:
    phrase = _extended(phrase, [texts[at] for at in having[:: len(having) // 100 + 1]])
    term = Term(place, ":", phrase, form="phrase")
    if len(phrase) < 3 or sum([phrase in text for text in texts]) > 1.05 * len(having):
        # It is also part of longer words, or may well be in another run.
        edges = [r"\b" if char.isalnum() else "" for char in (phrase[0], phrase[-1])]
        term = Term(place, ":", escaped(phrase).join(edges), form="regex")
    words, opposite, _ = _VERBS[place]
    return Wording(term, words.format(f'"{phrase}"'), opposite.format(f'"{phrase}"'))


def _extended(phrase: str, texts: list[str]) -> str:
    """With the words that stand beside it in all of its episodes, which make it easier to read."""
    for is_before in (False, True):
        while len(phrase) < _LONGEST_PHRASE:
            sides = Counter(word for text in texts for word in _beside(phrase, text, is_before))
            word = min(sides, key=lambda word: (-sides[word], word), default="")
            if sides[word] < 0.97 * len(texts):
                break
            phrase = word + phrase if is_before else phrase + word
    return phrase


def _beside(phrase: str, text: str, is_before: bool) -> set[str]:
    words, at = set(), -1
    for _ in range(20):
        if (at := text.find(phrase, at + 1)) < 0:
            break
        if is_before:
            match = _BEFORE.search(text, max(0, at - _LONGEST_WORD), at)
        else:
            match = _AFTER.match(text, at + len(phrase))
        if match:
            words.add(match[0])
    return words
