"""Every format that can be opened. The first that recognises a file or a folder reads it."""

from vf_engine.read.formats.base import Format, Formats
from vf_engine.read.formats.conversations.format import ConversationsFormat
from vf_engine.read.formats.exported.format import ExportFormat
from vf_engine.read.formats.harbor.format import AtifFormat, HarborFormat
from vf_engine.read.formats.inspect_ai.format import InspectFormat
from vf_engine.read.formats.journal.format import JournalFormat
from vf_engine.read.formats.nemo_gym.format import NemoGymFormat
from vf_engine.read.formats.plugins import installed_formats
from vf_engine.read.formats.prime_rl.format import PrimeRlFormat
from vf_engine.read.formats.verifiers_v0.format import VerifiersV0Format
from vf_engine.read.formats.verifiers_v1.format import VerifiersV1Format

FORMATS: list[type[Format]] = [
    JournalFormat,
    PrimeRlFormat,
    VerifiersV1Format,
    InspectFormat,
    HarborFormat,
    AtifFormat,
    NemoGymFormat,
    ExportFormat,
    ConversationsFormat,
    VerifiersV0Format,
]


def known_formats() -> Formats:
    """Those of other packages come first, since the last of ours take almost any row."""
    return [*installed_formats(), *FORMATS]
