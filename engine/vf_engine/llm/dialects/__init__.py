"""The APIs that models are called through."""

from urllib.parse import urlsplit

from vf_engine.llm.dialects.anthropic import AnthropicDialect
from vf_engine.llm.dialects.base import Dialect
from vf_engine.llm.dialects.chat import ChatDialect
from vf_engine.llm.dialects.responses import ResponsesDialect

CHAT = ChatDialect()
DIALECTS: tuple[Dialect, ...] = (CHAT, ResponsesDialect(), AnthropicDialect())


def dialect_of(url: str) -> Dialect | None:
    """None for a URL that is not a model call's."""
    path = urlsplit(url).path
    return next((dialect for dialect in DIALECTS if path.endswith(dialect.route)), None)
