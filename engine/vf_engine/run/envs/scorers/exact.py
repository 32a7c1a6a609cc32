"""The `exact` scorer's comparison."""

import json
from decimal import Decimal
from typing import Any

from vf_engine.run.envs.files.columns import as_text


def is_exactly(reply: str, answer: Any) -> bool:
    """Text must match as written. Any other answer is a value, so `3.0` and `3` are the same."""
    if reply == as_text(answer):
        return True
    if isinstance(answer, str):
        return False
    if isinstance(answer, bool):
        return reply.lower() == as_text(answer)
    try:
        if isinstance(answer, int | float):
            return Decimal(reply) == Decimal(str(answer))
        return bool(json.loads(reply) == answer)
    except (ArithmeticError, ValueError, RecursionError):
        return False
