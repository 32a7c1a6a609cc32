"""A sample's events, as the turns of its solver, of sub-agents and of each scorer."""

from collections.abc import Iterator
from math import isnan
from typing import Any

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events.logprobs import Alternative, SampledToken
from vf_engine.events.records import Error, Usage
from vf_engine.events.types import Trigger
from vf_engine.jsonio import Json
from vf_engine.read.formats.inspect_ai.messages import Messages, converted, pooled, resolved
from vf_engine.read.formats.saved.config import flat_sampling
from vf_engine.read.formats.saved.episodes import Compacted, ToolRun, Turn, answer, runs_of
from vf_engine.read.formats.saved.messages import chat_tools
from vf_engine.read.formats.saved.records import dated, raised

_OF_THE_CLIENT = {
    *("max_retries", "timeout", "attempt_timeout", "max_connections", "adaptive_connections"),
    *("batch", "cache", "extra_headers", "extra_query", "max_tool_output", "system_message"),
}
_MEDIA_REMOVED = b"<base64-data-removed>"
_TRIGGERS: dict[str, Trigger] = {"threshold": "threshold", "overflow": "overflow"}


def sampling_of(config: Any) -> Json:
    return flat_sampling({k: v for k, v in as_dict(config).items() if k not in _OF_THE_CLIENT})


def usage_of(saved: Json) -> Usage:
    """Inspect's input leaves out the tokens that were read from a cache, or written to one."""
    written = as_int(saved.get("input_tokens_cache_write")) or 0
    return Usage(
        (as_int(saved.get("input_tokens")) or 0) + written,
        as_int(saved.get("output_tokens")) or 0,
        as_int(saved.get("input_tokens_cache_read")),
        as_int(saved.get("reasoning_tokens")),
        as_float(saved.get("total_cost")),
    )


class Timeline:
    """Of one attempt at a sample."""

    def __init__(self, sample: Json, events: Any, *, is_running: bool = False) -> None:
        self._attachments, self._is_running = as_dict(sample.get("attachments")), is_running
        pools = resolved(as_dict(sample.get("events_data")), self._attachments)
        self._pool, self._bodies = as_dicts(pools.get("messages")), pools.get("calls") or []
        self._messages = Messages()
        self._spans: dict[str, Json] = {}
        self._tool_of_span: dict[str, ToolRun] = {}
        self._subagents: dict[str, list[Turn]] = {}
        self._tool_events: list[tuple[ToolRun, Json]] = []
        self._turns: dict[str, Turn] = {}
        """By the uuid of its event."""
        self._every_turn: list[Turn] = []
        self.solver: list[Turn] = []
        self.scorers: dict[str, list[Turn]] = {}
        self._walk(as_dicts(events), self.solver)

    def finish(self, messages: list[Json]) -> list[Json]:
        """Give the tools their results. Returns those of the sample's last messages that no call
        had."""
        unseen = self._messages.unseen(messages)
        for turn in self._every_turn:
            for result in self._messages.results_of(turn.reply) if turn.reply else ():
                answer(turn, result)
        for run, event in self._tool_events:
            if run.result is None and not event.get("pending"):
                content = resolved(event.get("result"), self._attachments)
                content = [content] if type(content) is dict else content
                saved = {"role": "tool", "content": content, "error": event.get("error")}
                run.result = converted(saved | {"tool_call_id": run.call_id})
        return unseen

    def _walk(self, events: list[Json], home: list[Turn]) -> None:
        """Since 2025 an event names its span. Before, it lay between steps, or inside a tool's."""
        thread, opened = home, list[Json]()
        for event in events:
            kind = event.get("event")
            if kind == "span_begin":
                self._spans[as_text(event.get("id"))] = event
                if event.get("type") == "tool":
                    opened.append(event)
            elif kind == "step" and event.get("type") == "scorer":
                is_begun, name = event.get("action") == "begin", as_text(event.get("name"))
                thread = self.scorers.setdefault(name, []) if is_begun else home
            elif kind == "model":
                self._add_turn(event, self._thread_of(event, thread))
            elif kind == "tool":
                span = next(
                    (s for s in opened[::-1] if s.get("name") == event.get("function")), None
                )
                opened = [each for each in opened if each is not span]
                self._add_tool(event, span, self._thread_of(span or event, thread))
            elif kind == "subtask":
                self._walk(as_dicts(event.get("events")), thread)
            elif kind == "compaction":
                self._add_compaction(event, self._thread_of(event, thread))

    def _spans_around(self, event: Json) -> Iterator[Json]:
        """Innermost first. A damaged log's may form a cycle."""
        name = event.get("parent_id" if event.get("event") == "span_begin" else "span_id")
        for _ in self._spans:
            if (span := self._spans.get(as_text(name))) is None:
                return
            yield span
            name = span.get("parent_id")

    def _thread_of(self, event: Json, default: list[Turn]) -> list[Turn]:
        agent = ""
        for span in self._spans_around(event):
            name = as_text(span.get("id"))
            if span.get("type") == "scorer":
                return self.scorers.setdefault(as_text(span.get("name")), [])
            if span.get("type") == "agent":
                agent = agent or name
            elif run := self._tool_of_span.get(name):
                if (agent or name) not in self._subagents:
                    run.subagents.append(self._subagents.setdefault(agent or name, []))
                return self._subagents[agent or name]
        return default

    def _add_turn(self, saved: Json, thread: list[Turn]) -> None:
        event = resolved(saved, self._attachments)
        given = as_dicts(event.get("input")) or pooled(self._pool, event.get("input_refs"))
        settings = {"model": event.get("model"), **sampling_of(event.get("config"))}
        if tools := chat_tools(event.get("tools")):
            settings |= {"tools": tools, "tool_choice": event.get("tool_choice")}
        turn = Turn(self._messages.conversation(given), None, settings, body=self._body(event))
        turn.started, turn.ended = dated(event.get("timestamp")), dated(event.get("completed"))
        output = as_dict(event.get("output"))
        if isnan(turn.ended) and (seconds := as_float(output.get("time"))) is not None:
            turn.ended = turn.started + seconds
        if error := event.get("error"):
            turn.error = raised(as_text(error))
            turn.error.traceback = as_text(event.get("traceback")) or None
        elif event.get("pending"):
            turn.is_pending = self._is_running
            turn.error = None if self._is_running else Error("Cancelled", "the sample ended first")
        else:
            self._take_output(turn, output)
        turn.remarks = tuple(_remarks(event))
        if thread and thread[-1].error and thread[-1].prompt == turn.prompt:
            failed = thread.pop()
            turn.failed_tries, turn.prompt = [*failed.failed_tries, failed], failed.prompt
        thread.append(turn)
        self._every_turn.append(turn)
        self._turns[as_text(event.get("uuid"))] = turn

    def _take_output(self, turn: Turn, output: Json) -> None:
        turn.usage = usage_of(usage) if (usage := as_dict(output.get("usage"))) else None
        for choice in as_dicts(output.get("choices"))[:1]:
            saved = {**as_dict(choice.get("message")), "role": "assistant"}
            before = turn.prompt[-1] if turn.prompt else None
            turn.reply = self._messages.of(saved, before, is_new=True)
            turn.tools = runs_of(turn.reply)
            turn.tokens = [*map(_token, as_dicts(as_dict(choice.get("logprobs")).get("content")))]
            turn.finish_reason = as_text(choice.get("stop_reason")) or None

    def _body(self, event: Json) -> Json | None:
        """Inspect saves what it gave the provider's client, less any image."""
        call = as_dict(event.get("call"))
        if not (request := as_dict(call.get("request"))):
            return None
        body = {key: value for key, value in request.items() if key not in _OF_THE_CLIENT}
        if call.get("call_refs") is not None:
            body[as_text(call.get("call_key")) or "messages"] = pooled(
                self._bodies, call["call_refs"]
            )
        # An argument that was left out is saved as null.
        body = {key: value for key, value in body.items() if value is not None}
        body |= as_dict(body.pop("extra_body", None))
        return None if _MEDIA_REMOVED in jsonio.dumps(body) else body

    def _add_tool(self, event: Json, span: Json | None, thread: list[Turn]) -> None:
        if not thread:
            self._walk(as_dicts(event.get("events")), thread)
            return
        call_id = as_text(event.get("id"))
        runs = (run for turn in reversed(thread) for run in turn.tools)
        run = next((r for r in runs if r.call_id == call_id and isnan(r.started)), None)
        if run is None:
            thread[-1].tools.append(run := ToolRun(call_id, as_text(event.get("function"))))
        run.started, run.ended = dated(event.get("timestamp")), dated(event.get("completed"))
        if error := as_dict(resolved(event.get("error"), self._attachments)):
            run.error = Error(as_text(error.get("type")), as_text(error.get("message")))
        self._tool_events.append((run, event))
        if span:
            self._tool_of_span[as_text(span.get("id"))] = run
        if inner := as_dicts(event.get("events")):
            run.subagents.append(subagent := list[Turn]())
            self._walk(inner, subagent)

    def _add_compaction(self, event: Json, thread: list[Turn]) -> None:
        metadata = as_dict(event.get("metadata"))
        named = metadata.get("model_events")
        for uuid in named if type(named) is list else ():
            if turn := self._turns.get(as_text(uuid)):
                turn.is_summary = True
        if not thread or metadata.get("error"):
            return
        last = thread[-1]
        # Earlier versions don't say which call wrote the summary.
        last.is_summary |= named is None and event.get("type") == "summary" and not last.tools
        trigger = _TRIGGERS.get(as_text(metadata.get("trigger")), "declared")
        last.compaction = Compacted(
            as_int(event.get("tokens_before")), as_int(event.get("tokens_after")), trigger
        )


def _token(saved: Json) -> SampledToken:
    others = as_dicts(saved.get("top_logprobs"))
    alternatives = (
        Alternative(as_text(o.get("token")), as_float(o.get("logprob"))) for o in others
    )
    return SampledToken(
        as_text(saved.get("token")), as_float(saved.get("logprob")), None, tuple(alternatives)
    )


def _remarks(event: Json) -> Iterator[str]:
    if retries := as_int(event.get("retries")):
        yield f"its client retried it {retries} time{'s' * (retries > 1)}"
    if event.get("cache") == "read":
        yield "read from Inspect's cache"
