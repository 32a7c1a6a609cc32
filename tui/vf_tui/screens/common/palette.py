"""The command palette: every action of the screen underneath, found by plain words."""

import re
from difflib import get_close_matches

from vf_tui.render.lines import Line, sized, spread
from vf_tui.screens.common.dialogs import Picker
from vf_tui.screens.common.offers import Offer

_KEY_CELLS = 6
_UNLISTED = {"command-palette", "choose", "activate", "open", "back"}
_FILLERS = {"a", "an", "the", "this", "that", "to", "of", "my", "it", "is", "did", "how", "i", "do"}


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower().replace("re-", "re"))


def _fit(typed: str, offer: Offer) -> int:
    """How well one typed word fits: a name counts for most, and a slip of the hand for least."""
    others = _words(offer.other_words)
    groups = (
        (6, _words(offer.name)),
        (5, others[:1]),
        (4, others),
        (3, _words(offer.binding.description)),
    )
    stem = re.sub(r"(?<=...)(s|ed|ing)$", "", typed)
    for worth, words in groups:
        if any(word.startswith(stem) for word in words):
            return worth
    known = [word for _, words in groups for word in words]
    return len(get_close_matches(typed, known, n=1, cutoff=0.8))


def matching(offers: list[Offer], text: str) -> list[Offer]:
    """The best first. A sentence finds whatever fits some of its words."""
    typed = [word for word in _words(text) if word not in _FILLERS] or _words(text)
    if not text.strip():
        return offers
    fits = [
        sum(_fit(word, offer) for word in typed) + (7 if text.strip() in offer.keys else 0)
        for offer in offers
    ]
    least = max(1, (max(fits, default=0) + 1) // 2)
    ranked = sorted(zip(fits, offers, strict=True), key=lambda pair: -pair[0])
    return [offer for fit, offer in ranked if fit >= least]


class Palette(Picker):
    """Its result is the description of the action that was chosen."""

    PLACEHOLDER = "what do you want to do? try why, rerun, share or theme"

    def __init__(self, offers: list[Offer]) -> None:
        self.offers = {
            offer.binding.description: offer
            for offer in offers
            if offer.section != "Move" and offer.name not in _UNLISTED
        }
        super().__init__(":", lambda: dict.fromkeys(self.offers, ""))

    def matching(self, typed: str) -> list[str]:
        return [offer.binding.description for offer in matching([*self.offers.values()], typed)]

    def line(self, name: str, width: int) -> Line:
        offer = self.offers[name]
        key = sized([(offer.keys[0] if offer.keys else "", "key")], _KEY_CELLS)
        section: Line = [(f" {offer.section}", "dim")]
        is_roomy = len(name) + len(offer.section) + _KEY_CELLS < width
        return spread([*key, (name, "")], section if is_roomy else [], width)
