"""Errors, each named after the boundary that failed."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

from vf_engine.events.names import DEMO_SOURCE
from vf_engine.events.records import Error

INTERRUPTED = 130
"""The exit status of a process that was told to stop."""
_PLUMBING = ("vf_engine", "anyio", "verifiers")
_DEMO_ENV = f"vf_engine.run.demo.{DEMO_SOURCE}"
"""It ships with the engine, and stands for an author's code."""


class InputError(Exception):
    """Something that the user typed or saved can't be used. The message says what to change."""


class RolloutError(Exception):
    """A failure that is recorded on its trace or episode, and ends nothing else."""


class ProviderError(RolloutError):
    """A model call failed. A fault with no HTTP status gets a gateway's: 502, 503 or 504."""

    def __init__(self, message: str = "", *, status_code: int = 502) -> None:
        super().__init__(message)
        self.status_code = status_code


class HarnessError(RolloutError):
    """The harness, or its `prepare_prompt`, raised."""


class ToolsetError(RolloutError):
    """A toolset could not be built."""


class SandboxError(RolloutError):
    """The place where code runs failed."""


class TaskError(RolloutError):
    """A task's hook, stop, metric or reward raised."""


class EnvError(RolloutError):
    """The env's `setup`, `run` or `finalize` raised."""


class Diverged(RolloutError):
    """A replay made a request that wasn't recorded, and may not call a model."""


class NotSaved(RolloutError):
    """A rescore needs something that its parent run doesn't hold."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}; `vf-tui replay` plays the env again on the recorded replies")


def leaf_cause(error: BaseException) -> BaseException:
    """The first real failure inside nested task groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


@contextmanager
def boundary(kind: type[RolloutError], what: str) -> Iterator[None]:
    """Blame what escapes from authored code on `what`, unless it already names its boundary."""
    try:
        yield
    except Exception as error:
        cause = leaf_cause(error)
        if isinstance(cause, RolloutError):
            raise cause from cause.__cause__
        message = f"{what}: {type(cause).__name__}: {cause}"
        frames = authored_frames(cause.__traceback__)
        if frames and (name := frames.tb_frame.f_code.co_name) not in what:
            message = f"{what}, in {name}(): {type(cause).__name__}: {cause}"
        raise kind(message) from cause


def authored_frames(frames: TracebackType | None) -> TracebackType | None:
    """Without those of the engine that called it. None if no code of the env's was running."""
    while frames is not None:
        module = str(frames.tb_frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        is_plumbing = package in _PLUMBING or package in sys.stdlib_module_names
        if module == _DEMO_ENV or not is_plumbing:
            return frames
        frames = frames.tb_next
    return None


def traceback_text(error: BaseException) -> str:
    frames = authored_frames(error.__traceback__) or error.__traceback__
    return "".join(traceback.format_exception(type(error), error, frames))


def describe(error: BaseException) -> Error:
    error = leaf_cause(error)
    status = getattr(error, "status_code", None)
    # A provider's message is the whole story; our frames would only bury it.
    is_whole = isinstance(error, ProviderError | Diverged)
    frames = None if is_whole else traceback_text(error.__cause__ or error)
    return Error(
        type(error).__name__, str(error), status if isinstance(status, int) else None, frames
    )


def stop_condition(error: BaseException) -> str:
    if isinstance(error, Diverged):
        return "diverged"
    if isinstance(error, RolloutError):
        return type(error).__name__.removesuffix("Error").lower() + "_error"
    return "error"
