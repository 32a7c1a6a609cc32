"""The samples of a large `.json` log: on every core, or from the cache."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from vf_engine.read.disk_cache import CacheEntry, prune
from vf_engine.read.formats.inspect_ai.logs import JsonLog, Place, SampleKey, key_of
from vf_engine.read.formats.inspect_ai.samples import Samples
from vf_engine.read.formats.jsonl.parsing import UNREADABLE
from vf_engine.read.formats.saved.documents import document
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.saved.summarising import summarised
from vf_engine.read.packing import Packer
from vf_engine.redaction.redactor import Redactor


class Summarised(NamedTuple):
    key: SampleKey
    checksum: int
    """Of the JSON that the summary was made from."""
    summary: EpisodeSummary


Found = tuple[Place, Summarised | None]
"""None for a sample that is damaged or has an error, whose words are never cached."""


def other_samples(
    path: Path,
    log: JsonLog,
    samples: Samples,
    redactor: Redactor,
    version: Callable[[], str | None],
) -> Iterator[list[Found]]:
    """Those that are unread, some at a time. Raises OSError, or what a damaged record does."""
    packer: Packer[list[Found]] = Packer(list[Found])
    entry = None
    if stamp := version():
        entry = CacheEntry(path, "samples", stamp + redactor.digest.hex(), packer, redactor)
        if cached := entry.load():
            for some in cached:
                log.skip_past(some[-1][0])
                yield some
            return
    places, fault = [], None
    try:
        for place in log.unread:
            places.append(place)
            yield []
    except (OSError, *UNREADABLE) as error:
        # A log that is cut short still has the samples before the cut.
        fault = error
    yield from summarised(places, partial(_found, log, samples, redactor), packer, entry)
    if fault:
        raise fault
    if entry and version():
        entry.save()
        prune()


def _found(log: JsonLog, samples: Samples, redactor: Redactor, place: Place) -> Found:
    with suppress(*UNREADABLE):
        sample = document(data := log.at(place), redactor)
        summary = samples.summary(sample, is_whole=True)
        if not summary.row.error:
            return place, Summarised(key_of(sample), crc32(data), summary)
    return place, None
