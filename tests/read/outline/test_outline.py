"""The outline, over the demo's episodes, which have retries, sub-agents and compactions."""

from collections import Counter

from support.recordings import Replay
from support.runs import Saved
from vf_engine import jsonio
from vf_engine.events.journal import decode_event
from vf_engine.events.types import EpisodeEvent
from vf_engine.read.outline.episodes import Outline
from vf_engine.read.store.episode import EpisodeDetail
from vf_tui.screens.episode.tabs.transcript import Transcript


def numbers_in(thread):
    for turn in thread.turns:
        yield from (given.number for given in turn.inputs)
        yield from (node.call.end.reply for node in turn.calls if node.reply)
        for tool in turn.tools:
            for subagent in tool.subagents:
                yield from numbers_in(subagent)
            if tool.result:
                yield tool.use.end.result


def test_each_message_that_was_sent_or_received_is_shown_once(demo_events):
    Replay("demo", demo_events).close()
    reader = Saved("demo").reader
    for row, detail in reader.details(reader.store.rows):
        for attempt in Outline(reader.store, row, detail).attempts:
            for node in attempt.traces:
                requests = node.trace.requests
                sent = {number for each in requests for number in each.thread.sent(each)}
                received = {number for each in requests for number in each.outputs}
                assert Counter(numbers_in(node.root)) == Counter(sent | received)
    assert reader.store.totals.compactions


def test_a_transcript_that_followed_a_thread_equals_one_built_afresh(demo_events):
    def shown(transcript):
        return [(block.key, block.head, block.text()) for block in transcript.blocks()]

    Replay("demo", demo_events).close()
    store = Saved("demo").store
    details = {row.number: EpisodeDetail(row.number) for row in store.rows}
    followed = {}
    for event in map(decode_event, map(jsonio.dumps, demo_events)):
        if not isinstance(event, EpisodeEvent):
            continue
        detail = details[event.episode]
        detail.apply(event)
        if detail.requests:
            thread = detail.requests[max(detail.requests)].thread
            fresh = Transcript(store, store.rows[event.episode], detail, thread, styled=False)
            assert shown(followed.setdefault(thread, fresh)) == shown(fresh)
    assert any(thread.compactions for thread in followed)
