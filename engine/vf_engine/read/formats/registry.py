"""Every format that can be opened. The first that recognises a file or a folder reads it."""

from vf_engine.read.formats.base import Format
from vf_engine.read.formats.journal.format import JournalFormat
from vf_engine.read.formats.prime_rl.format import PrimeRlFormat
from vf_engine.read.formats.verifiers_v0.format import VerifiersV0Format
from vf_engine.read.formats.verifiers_v1.format import VerifiersV1Format

FORMATS: list[type[Format]] = [
    JournalFormat,
    PrimeRlFormat,
    VerifiersV1Format,
    VerifiersV0Format,
]
