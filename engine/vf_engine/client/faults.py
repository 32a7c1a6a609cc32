"""What went wrong with a call, and whether another try could help."""

import re
import time
from email.utils import parsedate_to_datetime
from typing import Any

from vf_engine import jsonio

MESSAGE_CHARS = 2000
_OVERFLOW = re.compile(
    r"context[_ ]length[_ ]exceeded"
    r"|exceed\w* (the |this model's )?(available |maximum |max )?context"
    r"|maximum (context|prompt) length|context (window|size|limit) (has been |is )?exceed"
    r"|(prompt|input) is too long|reduce the length of the messages|request_too_large"
    r"|(entity|payload) too large|exceeds the maximum number of tokens|exceed_context_size"
    r"|longer than (the )?(model's context length|maximum model length)"
    r"|exceeds? the (configured|maximum allowed) (input )?(limit|length)|exceeded model token limit"
    r"|`inputs` tokens \+ `max_new_tokens` must be|too many (input )?tokens: |context overflow",
    re.IGNORECASE,
)
_NOT_OVERFLOW = re.compile(
    r"quota|rate.?limit|tokens per (min|day)|billing|credits"
    r"|max_(completion_)?tokens\W{0,3}(is too large|must be|[:=] ?\d+ (>|cannot))",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"(invalid|unknown|not a valid|no such) model|model.{0,120}(not found|not exist)|is pinned to",
    re.IGNORECASE,
)


class CallFailure(Exception):
    def __init__(
        self,
        message: str,
        status_code: int = 502,
        *,
        retry_after: float | None = None,
        unreachable: bool = False,
        not_a_chat: bool = False,
    ) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.retry_after = retry_after
        self.unreachable = unreachable
        self.not_a_chat = not_a_chat
        """It answered 200 with something else, such as a web page."""

    @property
    def names_unknown_model(self) -> bool:
        """Some servers say so under 400."""
        return self.status_code in (400, 422) and _UNKNOWN_MODEL.search(str(self)) is not None

    @property
    def is_overflow(self) -> bool:
        """The prompt doesn't fit the model's context, which no retry can change."""
        text = str(self)
        if self.status_code not in (400, 413, 422, 500, 502) or _NOT_OVERFLOW.search(text):
            return False
        return self.status_code == 413 or _OVERFLOW.search(text) is not None

    @property
    def is_transient(self) -> bool:
        status = self.status_code
        return (status in (408, 409, 429) or status >= 500) and not self.is_overflow


def error_text(error: Any) -> str:
    """The useful part of a provider's error object."""
    if isinstance(error, list) and error:
        return error_text(error[0])
    if not isinstance(error, dict):
        return error if isinstance(error, str) else jsonio.inline(error)
    if error.get("error") and not error.get("message"):
        return error_text(error["error"])
    message = error.get("message") or error.get("detail")
    if not isinstance(message, str):
        return jsonio.inline(error)
    label = next((v for key in ("code", "type") if isinstance(v := error.get(key), str)), None)
    # OpenRouter keeps the provider's own words here.
    raw = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None
    return message + (f" ({label})" if label else "") + (f": {raw}" if raw else "")


def reported_failure(error: Any) -> CallFailure:
    """An error that came under status 200."""
    return CallFailure(f"the endpoint reported an error in its reply: {error_text(error)}")


def status_failure(status: int, body: bytes, retry_after: float | None) -> CallFailure:
    try:
        text = error_text(jsonio.loads(body))
    except (ValueError, RecursionError):
        text = body.decode(errors="replace").strip()
    return CallFailure(text or f"HTTP {status} with no body", status, retry_after=retry_after)


def retry_after_seconds(value: str | None) -> float | None:
    """A Retry-After header, which holds either seconds or a date."""
    if value is None:
        return None
    if re.fullmatch(r"\s*\d+(\.\d+)?\s*", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
