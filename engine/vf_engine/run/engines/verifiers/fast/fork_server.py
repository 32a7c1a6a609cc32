"""A process that has done the imports of verifiers' programs, and forks to run each one.

It has no thread and no loop, and never imports the env: each child does that for itself, in its
own folder and environment. (numpy's OpenBLAS has a pool on Linux, which it stops before a fork.)
Requests and reports are lines of JSON on its stdin and stdout.
"""

import gc
import json
import os
import select
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from vf_engine.run.calls.children import kill_group
from vf_engine.run.engines.verifiers.internals.imports import importing_quickly

Request = dict[str, Any]
Report = Callable[..., None]


def _report(descriptor: int, number: int, **news: int) -> None:
    """So short a write is never mixed with another process's."""
    with suppress(BrokenPipeError):
        os.write(descriptor, json.dumps({"number": number, **news}).encode() + b"\n")


def _fork_on_request(requests: int, reports: int) -> Request | None:
    """Returns in each child, with its request, and in the server once the run has gone."""
    woken, waking = os.pipe()
    os.set_blocking(waking, False)
    signal.set_wakeup_fd(waking, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    children: dict[int, int] = {}
    unread = bytearray()
    while True:
        ready, _, _ = select.select([requests, woken], [], [])
        if woken in ready:
            os.read(woken, 4096)
            while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                status = os.waitstatus_to_exitcode(ended[1])
                _report(reports, children.pop(ended[0]), status=status)
        if requests not in ready:
            continue
        if not (data := os.read(requests, 1 << 16)):
            for pid in children:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                kill_group(pid)
            return None
        unread += data
        if b"\n" not in data:
            continue
        *lines, unread = unread.split(b"\n")
        for line in lines:
            request: Request = json.loads(line)
            try:
                pid = os.fork()
            except OSError as error:
                _report(reports, request["number"], errno=error.errno or 0)
                continue
            if pid == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for descriptor in (requests, woken, waking):
                    os.close(descriptor)
                return request
            children[pid] = request["number"]


def _become(request: Request, report: Report) -> None:
    """Like a process that was started afresh."""
    os.setsid()
    try:
        os.chdir(request["folder"])
        output = os.open(request["output"], os.O_WRONLY | os.O_APPEND)
    except OSError as error:
        report(errno=error.errno)
        os._exit(1)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    # Only now, since the run stops a process by its group.
    report(pid=os.getpid())
    os.environ.clear()
    os.environ.update(request["variables"])
    tempfile.tempdir = None
    # Python reseeds its own generator at a fork.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def main() -> None:
    requests, reports = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    gc.disable()
    with importing_quickly():
        from vf_engine.run.engines.verifiers.fast import forked, warming

        warming.warm_up()
    # A child's collector would otherwise touch, and so copy, every page.
    gc.freeze()
    gc.enable()
    _report(reports, 0, pid=os.getpid())
    if (request := _fork_on_request(requests, reports)) is None:
        os._exit(0)
    report = partial(_report, reports, request["number"])
    _become(request, report)
    if "module" in request:
        forked.serve_tools(request["module"], partial(report, is_serving=True))
    else:
        os.close(reports)
        forked.chat(request["arguments"], request["files"])


if __name__ == "__main__":
    main()
