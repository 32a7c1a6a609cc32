"""What went wrong with a call, and whether another try could help.

Providers agree on neither statuses nor codes, so most causes are told from their words.
"""

import re
from collections.abc import Mapping
from typing import Any

from vf_engine import jsonio
from vf_engine.llm.waits import requested_wait


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


MESSAGE_CHARS = 2000
_OVERFLOW = _words(
    r"context[_ ]length[_ ]exceeded|exceed_context_size|context overflow",
    r"exceed\w* (the |this )?(model's )?(available |maximum |max )?context",
    r"maximum (context|prompt) length|context (window|size|limit) (has been |is )?exceed",
    r"(prompt|input) (is )?too long|reduce the length of the messages|request_too_large",
    r"(entity|payload) too large|exceeds the maximum number of tokens",
    r"longer than (the )?(model's context length|maximum model length)",
    r"exceeds? the (configured|maximum allowed) (input )?(limit|length)|exceeded model token limit",
    r"`inputs` tokens \+ `max_new_tokens` must be|too many (input )?tokens: ",
)
_ABOUT_THE_ACCOUNT = _words("quota|rate.?limit|tokens per (min|day)|billing|credits")
_ABOUT_THE_TOKEN_LIMIT = _words(
    r"max_(completion_)?tokens\W{0,3}(is too large|must be|[:=] ?\d+ (>|cannot))"
)
_COUNTS_THE_PROMPT = _words(r"\d (input|prompt) tokens")
_WINDOW = _words(r"context (?:length|size|window|limit)\D{0,12}(\d+)")
_UNKNOWN_MODEL = _words(
    r"(invalid|unknown|not a valid|no such) model|model.{0,120}(not found|not exist)|is pinned to"
)
_BAD_KEY = _words(
    r"(invalid|incorrect|missing|expired)[ _]((x-)?api[ _-]?key|auth)",
    r"api[ _-]?key[ _](is |has )?(not valid|invalid|expired)",
)
_NO_CREDIT = _words(
    r"insufficient[_ ](quota|balance|credit|funds)|credit balance|billing_hard_limit",
    r"exceeded your current quota|(spending|usage|key) limits? (exceeded|reached)",
    r"reached your .{0,40}(spending|usage) limit|out of credits?|budget has been exceeded",
)
_NO_QUOTA_TODAY = re.compile(rb'"quotaId": ?"\w*PerDay|limit: 0,')
"""Gemini asks for a wait of seconds even then."""
_BUSY = _words("overloaded|busy|queue is full|too many|capacity|slow down")
_NEVER_FITS_THE_RATE = _words("request too large")
_STATUS_OF_TYPE = {"overloaded_error": 529, "rate_limit_error": 429, "rate_limit_exceeded": 429}


class CallFailure(Exception):
    def __init__(
        self,
        message: str,
        status_code: int = 502,
        *,
        retry_after: float | None = None,
        unreachable: bool = False,
        not_a_chat: bool = False,
        no_quota_today: bool = False,
    ) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.retry_after = retry_after
        """Seconds that the server asked for."""
        self.unreachable = unreachable
        self.not_a_chat = not_a_chat
        """It answered 200 with something else, such as a web page."""
        self._no_quota_today = no_quota_today

    def _says(self, words: re.Pattern[str]) -> bool:
        return words.search(str(self)) is not None

    @property
    def is_bad_request(self) -> bool:
        return self.status_code in (400, 422)

    @property
    def names_unknown_model(self) -> bool:
        return self.is_bad_request and self._says(_UNKNOWN_MODEL)

    @property
    def is_bad_key(self) -> bool:
        return self.status_code == 401 or (self.is_bad_request and self._says(_BAD_KEY))

    @property
    def is_out_of_credit(self) -> bool:
        """A rate limit can have the same words, but it names a wait."""
        if self._no_quota_today:
            return True
        if self.retry_after is not None:
            return False
        return self.status_code == 402 or (self.status_code < 500 and self._says(_NO_CREDIT))

    @property
    def is_busy(self) -> bool:
        """The server would take the call if it had fewer."""
        if self.is_out_of_credit or self._says(_NEVER_FITS_THE_RATE):
            return False
        return self.status_code in (402, 429, 529) or (
            self.status_code == 503 and self._says(_BUSY)
        )

    @property
    def is_overflow(self) -> bool:
        """The prompt doesn't fit the model's context, which no retry can change."""
        if self.status_code not in (400, 413, 422, 500, 502) or self._says(_ABOUT_THE_ACCOUNT):
            return False
        if self._says(_ABOUT_THE_TOKEN_LIMIT) and not self._says(_COUNTS_THE_PROMPT):
            return False
        return self.status_code == 413 or self._says(_OVERFLOW)

    @property
    def window(self) -> int | None:
        """The size of the model's context, where the error gives it."""
        match = _WINDOW.search(str(self))
        return int(match[1][:12]) if match else None

    @property
    def is_transient(self) -> bool:
        status = self.status_code
        return self.is_busy or ((status in (408, 409) or status >= 500) and not self.is_overflow)


def error_text(error: Any) -> str:
    """The useful part of a provider's error object."""
    error = _innermost(error)
    if not isinstance(error, dict):
        return error if isinstance(error, str) else jsonio.inline(error)
    message = error.get("message") or error.get("detail")
    if not isinstance(message, str):
        return jsonio.inline(error)
    label = next((v for key in ("code", "type") if isinstance(v := error.get(key), str)), None)
    # OpenRouter keeps the provider's own words here.
    raw = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None
    return message + (f" ({label})" if label else "") + (f": {raw}" if raw else "")


def _innermost(error: Any) -> Any:
    if isinstance(error, list) and error:
        return _innermost(error[0])
    if isinstance(error, dict) and error.get("error") and not error.get("message"):
        return _innermost(error["error"])
    return error


def reported_failure(error: Any) -> CallFailure:
    """An error that came under status 200. It takes the status that it names, if any."""
    fields = _innermost(error)
    status = 502
    for label in (fields.get("type"), fields.get("code")) if isinstance(fields, dict) else ():
        if re.fullmatch(r"[45]\d\d", str(label)):
            status = int(str(label))
        else:
            status = _STATUS_OF_TYPE.get(str(label), status)
    return CallFailure(
        f"the endpoint reported an error in its reply: {error_text(error)}",
        status,
        retry_after=requested_wait({}, jsonio.inline(error)) if status == 429 else None,
    )


def status_failure(status: int, body: bytes, headers: Mapping[str, str]) -> CallFailure:
    """A refusal. The names of `headers` are in lower case."""
    raw = body.decode(errors="replace").strip()
    try:
        message = error_text(jsonio.loads(body))
    except (ValueError, RecursionError):
        message = raw
    return CallFailure(
        message or f"HTTP {status} with no body",
        status,
        retry_after=requested_wait(headers, raw if status in (429, 503) else ""),
        no_quota_today=status == 429 and _NO_QUOTA_TODAY.search(body) is not None,
    )
