"""What we use of verifiers as it is."""

from typing import Any

import verifiers.v1 as vf
from verifiers import __version__ as VERSION
from verifiers.v1.clients import ModelContext
from verifiers.v1.clients.base import join_url
from verifiers.v1.clients.client import SESSION_ID_HEADER
from verifiers.v1.configs.cli.eval import EvalConfig, default_run_name
from verifiers.v1.configs.client import BaseClientConfig, resolve_api_key, resolve_headers
from verifiers.v1.errors import TaskError
from verifiers.v1.state import state_cls
from verifiers.v1.trace import WireTrace
from verifiers.v1.utils.decorators import discover_decorated
from verifiers.v1.utils.loaders import harness_config_type, load_environment

__all__ = [
    "SESSION_ID_HEADER",
    "VERSION",
    "BaseClientConfig",
    "EvalConfig",
    "ModelContext",
    "TaskError",
    "WireTrace",
    "default_run_name",
    "discover_decorated",
    "harness_config_type",
    "harnesses_of",
    "join_url",
    "load_environment",
    "resolve_api_key",
    "resolve_headers",
    "state_cls",
    "uploading",
    "vf",
]


def harnesses_of(env: Any) -> dict[str, Any]:
    """By agent."""
    return dict(env._harnesses)


def uploading() -> Any:
    """The module for `--push`, which is slow to import."""
    from verifiers.v1.utils import platform

    return platform
