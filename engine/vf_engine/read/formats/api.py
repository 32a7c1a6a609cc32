"""What a package that adds a format imports. See docs/guide/add-a-format.md."""

from vf_engine.events.records import Error, Outcome, Reward, Usage
from vf_engine.read.formats.saved.documents import DocumentSource
from vf_engine.read.formats.saved.episode_events import summary_of
from vf_engine.read.formats.saved.episodes import (
    Compacted,
    SavedEpisode,
    ToolRun,
    Trace,
    Turn,
    conversation,
)
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.formats.saved.rows import RowsFormat
from vf_engine.read.formats.saved.run import SavedFormat

__all__ = [
    "Compacted",
    "DocumentSource",
    "Error",
    "Outcome",
    "Reward",
    "RowsFormat",
    "SavedEpisode",
    "SavedFormat",
    "ToolRun",
    "Trace",
    "Turn",
    "Usage",
    "chat_message",
    "conversation",
    "summary_of",
]
