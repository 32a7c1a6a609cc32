"""Where two transcripts stop being the same."""

from collections.abc import Sequence
from itertools import islice, zip_longest

from vf_tui.render.blocks import Block

DIVERGENCE = "divergence"


def mark_divergence(
    left: list[Block], right: list[Block], are_running: list[bool]
) -> list[list[Block]]:
    """Both pages, each with a rule before its first message that the other doesn't have."""
    pages = left, right
    said = [[block for block in page if block.message is not None] for page in pages]
    # The next messages of a running rollout are still to come.
    settled = min((len(s) for s, runs in zip(said, are_running, strict=True) if runs), default=None)
    pairs = islice(zip_longest(*said), settled)
    first = next(((a, b) for a, b in pairs if not (a and b and a.text() == b.text())), None)
    if first:
        head = "≠ they differ from here", "warn"
        places = [_before(block, page) for page, block in zip(pages, first, strict=True)]
        for block in filter(None, first):
            block.folded = False
    elif settled is None:
        head = "= every message is the same", "ok"
        places = [_before(None, page) for page in pages]
    else:
        head = "= every message is the same so far", "ok"
        places = _same_so_far(pages, settled)
    return [
        [*page[:place], Block(DIVERGENCE, [head], rule=True), *page[place:]]
        for page, place in zip(pages, places, strict=True)
    ]


def _before(block: Block | None, page: list[Block]) -> int:
    """With no block, before the one that says how the rollout ended."""
    if block:
        return page.index(block)
    return max((place for place, each in enumerate(page) if each.rule), default=len(page) - 1)


def _same_so_far(pages: Sequence[list[Block]], settled: int) -> list[int]:
    """After the messages that both have, and any reply that agrees as far as it has streamed."""
    spoken = [[n for n, block in enumerate(page) if block.message is not None] for page in pages]
    places = [indices[settled - 1] + 1 if settled else 0 for indices in spoken]
    # A reply that is streaming has a source, as every message has, but no number yet.
    rests = [
        [(n, block.text()) for n, block in enumerate(page) if n >= place and block.source]
        for page, place in zip(pages, places, strict=True)
    ]
    for (place_a, a), (place_b, b) in zip(*rests, strict=False):
        if not (a.startswith(b) or b.startswith(a)):
            break
        places = [place_a + 1, place_b + 1]
    return places
