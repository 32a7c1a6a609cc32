"""Noticing when an env's own hooks look at a trace's scores.

A rescore copies what those hooks recorded. That is right only while it doesn't rest on a score
that has since changed, as the `best` of `best-of-n` does.
"""

import sys
from functools import cache
from types import FrameType
from typing import Any
from weakref import WeakValueDictionary

from vf_engine.events.records import EnvRead

_WATCHED: dict[str, EnvRead] = {
    "rewards": "rewards",
    "metrics": "metrics",
    "ok": "failure",
    "errors": "failure",
}
_ACCESSORS = ("reward", "has_error", "last_error", "noting_reads", "<genexpr>", "<listcomp>")
"""These read on their caller's behalf."""
_ENGINES = ("vf_engine.", "verifiers.")
_BUILT_IN_ENVS = ("vf_engine.run.envs.", "vf_engine.run.demo.", "verifiers.v1.envs.")
_ONLY_REWEIGH = ("vf_engine.run.envs.judge", "verifiers.v1.envs.agentic_judge.env")
"""They scale the task's rewards, and their verdicts don't depend on them."""


class EnvReads:
    """Those of one trace, from the end of its scoring, for as long as this object is kept."""

    def __init__(self, trace: Any, watched_class: type, *, has_failed: bool) -> None:
        """`watched_class` is the trace's own, with `noting_reads` or the `watched_fields`."""
        self.seen: set[EnvRead] = set()
        self.has_failed = has_failed
        _by_trace[trace.id] = self
        object.__setattr__(trace, "__class__", watched_class)

    def note(self, read: EnvRead, frame: FrameType) -> None:
        if read == "failure" and not self.has_failed:
            return
        while _is_engines(module := frame.f_globals.get("__name__", "")):
            if not (frame.f_back and frame.f_code.co_name in _ACCESSORS):
                return
            frame = frame.f_back
        is_reweighing = read == "rewards" and module in _ONLY_REWEIGH
        self.seen.add("weights" if is_reweighing else read)


_by_trace: WeakValueDictionary[str, EnvReads] = WeakValueDictionary()


@cache
def _is_engines(module: str) -> bool:
    return module.startswith(_ENGINES) and not module.startswith(_BUILT_IN_ENVS)


def noting_reads(trace: Any, name: str) -> Any:
    if name in _WATCHED and (reads := _by_trace.get(object.__getattribute__(trace, "id"))):
        reads.note(_WATCHED[name], sys._getframe(1))
    return object.__getattribute__(trace, name)


def watched_fields() -> dict[str, property]:
    """In place of `noting_reads`, for a plain class. Its other attributes then cost nothing."""
    return {name: _watched_field(name) for name in _WATCHED}


def _watched_field(name: str) -> property:
    def read_field(trace: Any) -> Any:
        if reads := _by_trace.get(trace.id):
            reads.note(_WATCHED[name], sys._getframe(1))
        return vars(trace)[name]

    return property(read_field, lambda trace, value: vars(trace).update({name: value}))
