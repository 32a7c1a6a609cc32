"""prime-rl's rollouts in flight, put together from their files of deltas."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events import types as ev
from vf_engine.events.records import Tally
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import names_in
from vf_engine.read.formats.jsonl.files import FollowedFile, Replaced
from vf_engine.read.formats.jsonl.parsing import check_nesting, load
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.verifiers_v1 import records as v1
from vf_engine.read.store.activity import Progress
from vf_engine.read.store.rows import Row

_APPENDED = ("calls", "errors", "extra_usage", "request_rewrites", "response_rewrites")
_NODE_KEYS = ("parent", "message", "sampled", "semantic_parents")
_INDEXED = re.compile(r"(?:idx=)?(\d{1,18})")
_UNREADABLE = (OSError, ValueError, RecursionError)


class LiveTrace:
    def __init__(self, path: Path) -> None:
        self._file = FollowedFile(path)
        self.dispatch: Json = {}
        self.trace: Json = {"nodes": [], "pending": [], "touched": 0.0}
        """As it will be saved, with its preview and the time of its last delta."""

    def catch_up(self) -> bool:
        """Raises OSError or Replaced."""
        offset = self._file.offset
        for lines in self._file.new_lines():
            for line in lines:
                with suppress(*_UNREADABLE):
                    self._apply(load(line))
        if self._file.offset == offset:
            return False
        self.trace["touched"] = self._file.path.stat().st_mtime
        return True

    def _apply(self, delta: Json) -> None:
        trace = self.trace
        nodes = [
            {key: node.get(key) for key in _NODE_KEYS} for node in as_dicts(delta.get("nodes"))
        ]
        check_nesting({**delta, "nodes": nodes})
        self.dispatch |= as_dict(delta.get("dispatch"))
        whole_fields = as_dict(delta.get("open")) | as_dict(delta.get("set"))
        trace |= {k: v for k, v in whole_fields.items() if k not in ("nodes", "pending", "touched")}
        for key in _APPENDED:
            trace[key] = as_dicts(trace.get(key)) + as_dicts(delta.get(key))
        trace["nodes"] += nodes
        for position, links in as_dict(delta.get("links")).items():
            if position.isdecimal() and int(position) < len(trace["nodes"]):
                node = trace["nodes"][int(position)]
                node["semantic_parents"] = as_dicts(node["semantic_parents"]) + as_dicts(links)
        if nodes or "pending" in delta:
            trace["pending"] = as_dicts(delta.get("pending"))


class Flight:
    """One dispatched episode."""

    def __init__(self) -> None:
        self.row = Row(number=0, task=0, rollout=0, tally=Tally())
        self.dispatch: Json = {}
        self.traces: list[LiveTrace] = []

    @property
    def record(self) -> Json:
        return {"traces": [live.trace for live in self.traces]}

    @property
    def task(self) -> int | str | None:
        """Its index, or else its key, as it will be saved. None until its first delta."""
        if (index := as_int(v1.task_data(self.record).get("idx"))) is not None:
            return index
        saved = as_dict(self.traces[0].trace.get("task")) if self.traces else {}
        return as_text(saved.get("key")) or None

    def summary(self, group_tasks: dict[str, int | str]) -> EpisodeSummary:
        dispatch, task = self.dispatch, self.task
        if task is None:
            # A dispatch gives the task's name if it has one, and else its index.
            label = as_text(dispatch.get("task"))
            indexed = _INDEXED.fullmatch(label)
            task = group_tasks.get(self.row.group or "", int(indexed[1]) if indexed else label)
        kind, step = as_text(dispatch.get("kind")) or None, as_int(dispatch.get("step"))
        return EpisodeSummary(self.row, task, as_text(dispatch.get("env")) or None, kind, step)

    def update_row(self) -> None:
        row = self.row
        row.status, row.started = "running", as_float(self.dispatch.get("started"))
        row.group = as_text(self.dispatch.get("group")) or None
        row.tally, row.progress, row.measurements = Tally(), Progress(), None
        # A new locator tells whoever has the episode open to load it again.
        row.locator = object()
        for event in self._events():
            row.progress.apply(event)
            ev.count(row.tally, event)
        row.started = row.started or row.progress.last_time or None

    def _events(self) -> Iterator[ev.EpisodeEvent]:
        for event in v1.events(self.record, 0, SavedConfig(None)):
            assert isinstance(event, ev.EpisodeEvent)
            yield event
        for index, live in enumerate(self.traces):
            spans = v1.spans_of(live.trace)
            phase = next(reversed(spans), None)
            replied = as_dict(live.trace["nodes"][-1].get("message")) if live.trace["nodes"] else {}
            at = 0, spans[phase][0] if phase else live.trace["touched"], index
            if phase in ("finalize", "scoring"):
                yield ev.PhaseStarted(*at, "finalize" if phase == "finalize" else "scoring")
            elif not live.trace["pending"] and (calls := as_dicts(replied.get("tool_calls"))):
                yield ev.ToolStarted(
                    0, live.trace["touched"], index, "", as_text(calls[0].get("name"))
                )


class LiveRollouts:
    def __init__(self, path: Path | None) -> None:
        """`path` is the folder of deltas, or one file of them. An older writer has neither."""
        self._path = path
        self._traces: dict[Path, LiveTrace] = {}
        self._dispatches: dict[str, Json] = {}
        self.flights: dict[str, Flight] = {}

    @property
    def touched(self) -> float:
        return max((live.trace["touched"] for live in self._traces.values()), default=0.0)

    def summaries(self) -> list[EpisodeSummary]:
        flights = self.flights.values()
        group_tasks = {
            flight.row.group: task
            for flight in flights
            if flight.row.group and (task := flight.task) is not None
        }
        return [flight.summary(group_tasks) for flight in flights]

    def land(self, trace_ids: tuple[str, ...]) -> Row | None:
        """The row that these traces had in flight, so that a selection can stay on it."""
        for key, flight in self.flights.items():
            if any(live.trace.get("id") in trace_ids for live in flight.traces):
                return self.flights.pop(key).row
        return None

    def catch_up(self, landed: Container[str]) -> bool:
        """`landed` holds the ids of saved traces, whose files may linger. Returns whether
        anything changed."""
        if self._path is None:
            return False
        names = [name for name in names_in(self._path) if name.endswith(".jsonl")]
        paths = [self._path] if self._path.is_file() else [self._path / name for name in names]
        traces, changed = {}, set()
        for path in sorted(paths):
            live = self._traces.get(path) or LiveTrace(path)
            with suppress(OSError, Replaced):
                if live.catch_up():
                    changed.add(live)
                traces[path] = live
        self._traces = traces
        return self._regroup(self._pending(self._path / "pending"), changed, landed)

    def _pending(self, folder: Path) -> dict[str, Json]:
        """The episodes that were dispatched and have no delta yet, by id."""
        known, self._dispatches = self._dispatches, {}
        for name in sorted(name for name in names_in(folder) if name.endswith(".json")):
            with suppress(*_UNREADABLE):
                self._dispatches[name] = known.get(name) or load((folder / name).read_bytes())
        return {as_text(each.get("id")) or name: each for name, each in self._dispatches.items()}

    def _regroup(
        self, dispatches: dict[str, Json], changed: set[LiveTrace], landed: Container[str]
    ) -> bool:
        members: dict[str, list[LiveTrace]] = {key: [] for key in dispatches}
        for path, live in self._traces.items():
            if "id" in live.trace and as_text(live.trace["id"]) not in landed:
                key = as_text(live.dispatch.get("id")) or path.name
                members.setdefault(key, []).append(live)
                dispatches[key] = live.dispatch
        is_new = members.keys() != self.flights.keys()
        flights = {key: self.flights.get(key) or Flight() for key in members}
        for key, flight in flights.items():
            if (
                key not in self.flights
                or members[key] != flight.traces
                or changed & {*members[key]}
            ):
                flight.dispatch, flight.traces, is_new = dispatches[key], members[key], True
                flight.update_row()
        order = sorted(flights, key=lambda key: (flights[key].row.started or 0, key))
        self.flights = {key: flights[key] for key in order}
        return is_new
