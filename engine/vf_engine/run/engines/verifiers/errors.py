"""verifiers' errors, worded as ours are: they name the env's function, and their traceback
starts there."""

from typing import Any

from vf_engine.errors import authored_frames, leaf_cause, traceback_text

_EXITED = " exited "


def authored_cause(error: BaseException) -> BaseException | None:
    """What the env's code raised, if `error` is that, or quotes it."""
    # verifiers replaces the cause of a hook's error by the exit of the harness.
    for wrapped in filter(None, (error.__context__, error.__cause__)):
        cause = leaf_cause(wrapped)
        if str(error).endswith(_quoted(wrapped)) and authored_frames(cause.__traceback__):
            return cause
    return error if authored_frames(error.__traceback__) else None


def _quoted(error: BaseException) -> str:
    return f": {type(error).__name__}: {error}"


def reworded(error: BaseException) -> str:
    message, cause = str(error), authored_cause(error)
    if cause is None or not message.endswith(_quoted(cause)):
        return message
    what, frames = message.removesuffix(_quoted(cause)), authored_frames(cause.__traceback__)
    assert frames is not None
    name = frames.tb_frame.f_code.co_name
    return message if f"{name}()" in what else f"{what}, in {name}(){_quoted(cause)}"


class Wordings:
    """An episode's errors keep verifiers' words while it plays, since retry rules match those."""

    def __init__(self) -> None:
        self._better: dict[tuple[str, str | None], tuple[str, str | None]] = {}

    def note(self, error: Exception, record: Any, unanswered: list[str] | None = None) -> None:
        """`record` is verifiers' of `error`. `unanswered` are the tools that were being called."""
        message, frames = reworded(error), record.traceback
        if frames and (cause := authored_cause(error)):
            frames = traceback_text(cause)
        if unanswered and record.type == "HarnessError" and _EXITED in message:
            what, _, output = message.partition(": ")
            cause_line = output.rpartition("\n")[2]
            message = f"{what} while calling {', '.join(unanswered)}: {cause_line}\n\n{output}"
        self._better[record.message, record.traceback] = message, frames

    def apply(self, errors: list[Any]) -> None:
        """To verifiers' records, or to ours."""
        for error in errors:
            if better := self._better.get((error.message, error.traceback)):
                error.message, error.traceback = better
