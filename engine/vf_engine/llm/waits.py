"""How long a server asks a refused call to wait."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

PER_MINUTE_WAIT = 15.0
"""For a limit by the minute that names no time. The default retries then outlast the minute."""

_NUMBER = r"\d{1,15}(?:\.\d+)?"
_AMOUNT = rf"({_NUMBER}) ?(ms|milli|s|m|h|d)[a-z]*"
_IN_WORDS = re.compile(
    rf'(?:retryDelay\\?": ?\\?"|(?:retry|try again) (?:in|after) )((?:{_AMOUNT} ?)+)', re.IGNORECASE
)
"""Gemini's `retryDelay`, or a sentence such as "Please try again in 1m26.4s"."""
_RESET_TIME = re.compile(r'x-ratelimit-reset": ?"(\d{13})"', re.IGNORECASE)
"""OpenRouter puts it in the body, in milliseconds since the epoch."""
_PER_MINUTE = re.compile(r"per.?min|\b[RT]PM\b", re.IGNORECASE)
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def requested_wait(headers: Mapping[str, str], body: str) -> float | None:
    """In seconds; None where the server doesn't say."""
    milliseconds = headers.get("retry-after-ms", "").strip()
    if re.fullmatch(_NUMBER, milliseconds):
        return float(milliseconds) / 1000
    if (seconds := retry_after_seconds(headers.get("retry-after", ""))) is not None:
        return seconds
    if said := _IN_WORDS.search(body):
        amounts = re.findall(_AMOUNT, said[1].lower())
        return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in amounts)
    if reset := _RESET_TIME.search(body):
        return max(0.0, int(reset[1]) / 1000 - time.time())
    return PER_MINUTE_WAIT if _PER_MINUTE.search(body) else None


def retry_after_seconds(value: str) -> float | None:
    """A Retry-After header, which holds either seconds or a date."""
    if re.fullmatch(_NUMBER, value.strip()):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
