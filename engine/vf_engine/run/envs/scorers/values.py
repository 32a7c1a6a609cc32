"""Whether two mathematical answers have the same value.

math-verify decides, in processes of its own. Its time limits need the main thread, where they
would hold up every episode, and they can't interrupt one long multiplication.
"""

import asyncio
import atexit
import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from queue import Empty, LifoQueue

from vf_engine.run.envs.scorers.finding import DECIMAL

CPU_SECONDS = 5.0
"""For one comparison. Processor time, so that a busy machine changes no score."""
_WORKER = Path(__file__).with_name("math_worker.py")
_PLAIN = re.compile(rf"[-+]?{DECIMAL}")
_TIMES_TEN = re.compile(r"(?<=\d) *+\\(?:times|cdot) *+10\^\{?(-?\d{1,3})\}?$")

_threads = ThreadPoolExecutor(max_workers=4, thread_name_prefix="math")
_idle_workers: LifoQueue[subprocess.Popen[str]] = LifoQueue()


class NotCompared(Exception):
    """math-verify failed on the reply, or ran out of time."""


async def have_same_value(given: str, expected: str) -> bool:
    """Both are LaTeX. Raises NotCompared."""
    if given == expected:
        return True
    given_number, expected_number = _decimal(given), _decimal(expected)
    if given_number is not None and expected_number is not None:
        return given_number == expected_number
    # math-verify would read the e of 1e-3 as Euler's number.
    given = given if given_number is None else f"{given_number:f}"
    expected = expected if expected_number is None else f"{expected_number:f}"
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_threads, _ask_a_worker, given, expected)


def _decimal(latex: str) -> Decimal | None:
    text = _TIMES_TEN.sub(r"e\1", latex)
    return Decimal(text.replace(",", "")) if _PLAIN.fullmatch(text) else None


def _ask_a_worker(given: str, expected: str) -> bool:
    try:
        worker = _idle_workers.get_nowait()
    except Empty:
        worker = subprocess.Popen(
            [sys.executable, "-P", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
    assert worker.stdin is not None and worker.stdout is not None
    with suppress(BrokenPipeError):
        print(json.dumps([given, expected, CPU_SECONDS]), file=worker.stdin, flush=True)
    if not (line := worker.stdout.readline()):
        worker.communicate()
        if worker.returncode == -signal.SIGPROF:
            raise NotCompared(f"math-verify gave up after {CPU_SECONDS:g}s")
        raise RuntimeError(f"math-verify's process ended with status {worker.returncode}")
    _idle_workers.put(worker)
    result: bool | str = json.loads(line)
    if isinstance(result, str):
        raise NotCompared(f"math-verify failed with {result}")
    return result


@atexit.register
def stop_workers() -> None:
    while not _idle_workers.empty():
        worker = _idle_workers.get()
        worker.kill()
        worker.communicate()
