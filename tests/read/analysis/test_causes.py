"""An error's line leads with its cause, however it was wrapped or cut."""

import json
import random

import pytest

from vf_engine.events.records import Error
from vf_engine.read.analysis.causes import error_line

_STDERR = (
    'Traceback (most recent call last):\n  File "loop.py", line 9, in main\n    step()\n'
    "KeyError: 'choices'\nException ignored in: <function close>\nAttributeError: no _state"
)


def _routed(words):
    """As OpenRouter, the openai SDK and verifiers 0.1 wrap a provider's refusal in turn."""
    raw = json.dumps({"detail": words})
    body = {"error": {"message": "Provider returned error", "metadata": {"raw": raw}}}
    return f"ModelError 400: BadRequestError({f'Error code: 400 - {body}'!r})"


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (
            Error("ProviderError", 'upstream 401: {"error": {"message": "no such key"}}', 401),
            "no such key (ProviderError 401)",
        ),
        (_routed("""Expecting ',' after "a\""""), """Expecting ',' after "a" (ModelError 400)"""),
        (
            "ProviderError 502: <html><head><title>Bad Gateway</title></head>",
            "Bad Gateway (ProviderError 502)",
        ),
        (
            f"HarnessError: harness 'bash' exited 1: {_STDERR}",
            "KeyError: 'choices' (HarnessError, harness 'bash' exited 1)",
        ),
        (
            "TaskError: reward exact: ValueError: not a number: '1,2'",
            "ValueError: not a number: '1,2' (TaskError, reward exact)",
        ),
        (
            "SandboxError: CommandTimeoutError(\"Command 'sleep 99\\nls' timed out after 30s\")",
            "CommandTimeoutError: a command timed out after 30s (SandboxError)",
        ),
        ("ProviderError 500: ", "ProviderError 500"),
    ],
)
def test_the_cause_comes_first(error, line):
    assert error_line(error) == line


@pytest.mark.parametrize(
    "error", ["it timed out", "KeyError: 'x'", "ValueError: bad row: {'message': 'hello'}"]
)
def test_a_plain_error_is_left_alone(error):
    assert error_line(error) == error


def test_an_error_that_is_cut_anywhere_still_gives_one_line():
    rng = random.Random(7)
    for _ in range(30):
        words = "why " + "".join(rng.choices("ab'\"\\{}:é", k=rng.randrange(1, 12)))
        error = _routed(words)
        assert error_line(error) == f"{words} (ModelError 400)"
        for end in range(1, len(error), 3):
            assert len(error_line(error[:end]).splitlines()) == 1
