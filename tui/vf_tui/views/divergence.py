"""Where two transcripts stop being the same."""

from itertools import islice, zip_longest

from vf_tui.text.blocks import Block

DIVERGENCE = "divergence"


def mark_divergence(
    left: list[Block], right: list[Block], are_running: list[bool]
) -> list[list[Block]]:
    """Both pages, each with a rule before its first message that the other doesn't have."""
    said = [[block for block in page if block.message is not None] for page in (left, right)]
    # The last message of a running rollout may be half written, and its next ones are to come.
    settled = min(
        (len(s) - 1 for s, runs in zip(said, are_running, strict=True) if runs), default=None
    )
    pairs = islice(zip_longest(*said), settled and max(0, settled))
    first = next(((a, b) for a, b in pairs if not (a and b and a.text() == b.text())), None)
    words = "≠ they differ from here" if first else "= every message is the same"
    words += " so far" * (not first and settled is not None)
    pages = []
    for page, block in zip((left, right), first or (None, None), strict=True):
        place = page.index(block) if block else len(page) - 1
        if block:
            block.folded = False
        rule = Block(DIVERGENCE, [(words, "warn" if first else "ok")], rule=True)
        pages.append([*page[:place], rule, *page[place:]])
    return pages
