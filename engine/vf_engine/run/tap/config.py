"""A tap's settings."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, PositiveFloat

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.run.config.base import BaseConfig
from vf_engine.run.config.client import checked_url
from vf_engine.run.config.run import RecordingOptions
from vf_engine.run.config.validation import validated


def _upstream_url(url: str) -> str:
    url = checked_url(url)
    if "@" in urlsplit(url).netloc:
        raise ValueError("a tap adds no credentials, so its URL can't hold any")
    return url


UpstreamUrl = Annotated[str, AfterValidator(_upstream_url)]


class TapClientConfig(BaseConfig):
    base_url: UpstreamUrl | None = None


class TapConfig(RecordingOptions):
    client: TapClientConfig = TapClientConfig()
    anthropic_url: UpstreamUrl | None = None
    end_after: PositiveFloat = 5.0
    """Seconds after a reply, with no further request, until an episode is taken as ended."""


def load_tap_config(settings: Json) -> TapConfig:
    """Raises InputError."""
    if "env" in settings:
        raise InputError("a tap has no env; put its command after --, as in: -- python agent.py")
    if "resume" in settings:
        raise InputError("--resume: a tap can't go on with a run; each one makes a new run")
    config = validated(TapConfig, settings)
    if not (config.client.base_url or config.anthropic_url):
        raise InputError(
            "name the endpoint that the calls go on to, with --client.base-url or --anthropic-url"
        )
    return config
