"""The process that runs math-verify: a line of JSON in, and true, false or an error out.

It ends when its input does, so it never outlives the run.
"""

import json
import logging
import math
import resource
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify

_MEMORY_BYTES = 2 << 30
_DIGITS = 6


def _parsed(latex: str, *, drop_units: bool) -> Any:
    usual = LatexExtractionConfig()
    normalization = replace(usual.normalization_config, units=drop_units)
    return parse(
        f"$${latex}$$",
        [replace(usual, normalization_config=normalization)],
        extraction_mode="first_match",
        parsing_timeout=None,
        raise_on_error=True,
    )


def _decimal_places(expected: Any) -> int:
    """math-verify rounds to a number of places, which would make all small numbers equal."""
    size = abs(complex(expected.doit())) if getattr(expected, "is_number", False) else 0
    return _DIGITS - math.ceil(math.log10(size)) if 0 < size < 1 else _DIGITS


def _compare(given: str, expected: str) -> bool:
    # math-verify takes the letters of 2ab or 4m for units, which is right only beside a number.
    gold = _parsed(expected, drop_units="\\text" in expected)
    if not gold:
        return False
    has_variables = bool(getattr(gold[0], "free_symbols", ()))
    target = _parsed(given, drop_units=not has_variables or "\\text" in given)
    places = _decimal_places(gold[0])
    return bool(
        verify(gold, target, float_rounding=places, timeout_seconds=None, raise_on_error=True)
    )


def main() -> None:
    # It would warn that its own time limits are off.
    logging.disable(logging.WARNING)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    results, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        given, expected, cpu_seconds = json.loads(line)
        # Nothing handles the timer's signal, so it ends the process, whatever that is doing.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        result: bool | str
        try:
            result = _compare(given, expected)
        except Exception as error:
            result = f"{type(error).__name__}: {error!s:.200}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(result), file=results, flush=True)


if __name__ == "__main__":
    main()
