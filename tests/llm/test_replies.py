"""Assembling a reply from bytes."""

import json
import random

import openai
import pytest

from support.server import DONE, Say, delta, event, usage_event
from vf_engine.llm.dialects.chat import ChatReply
from vf_engine.llm.faults import CallFailure
from vf_engine.llm.waits import retry_after_seconds
from vf_engine.run.authoring.messages import AssistantMessage


def assemble(pieces):
    reply = ChatReply()
    for piece in pieces:
        reply.feed(piece)
    reply.finish()
    return reply


def message_of(reply):
    return AssistantMessage.model_validate(reply.message())


def fragment(index, id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    return delta(tool_calls=[{"index": index, "id": id, "function": function}])


def test_any_split_of_a_stream_gives_the_same_message():
    for seed in range(300):
        rng = random.Random(seed)
        words = [
            rng.choice(["a", " é", "\u2028", "\x85", "😀", "\r\n", "data: "]) for _ in range(8)
        ]
        chunks = [{"choices": [{"delta": {"content": word}, "unknown": 1}]} for word in words]
        lines = [f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode() for chunk in chunks]
        lines.insert(rng.randrange(8), b": keep-alive\n\nevent: message\n")
        lines += [fragment(0, "a", "f", '{"x":'), fragment(0, arguments="1}"), delta("tool_calls")]
        lines += [usage_event({"prompt_tokens": 3, "completion_tokens": 4}), DONE]
        stream = b"".join(lines).replace(b"\n", rng.choice([b"\n", b"\r\n", b"\r"]))
        cuts = sorted(rng.sample(range(len(stream)), rng.choice([1, 20, len(stream)])))
        reply = assemble(stream[a:b] for a, b in zip([0, *cuts], [*cuts, len(stream)], strict=True))
        message = message_of(reply)
        assert message.content == "".join(words)
        assert [(c.id, c.name, c.arguments) for c in message.tool_calls] == [("a", "f", '{"x":1}')]
        assert (reply.finish_reason, reply.usage.total_tokens) == ("tool_calls", 7)


def test_it_agrees_with_the_openai_sdk(server, play):
    server.answer = lambda body: Say("héllo wörld", (("f", {"a": 1}), ("g", {"b": [2]})))
    client = openai.OpenAI(base_url=server.url, api_key="none")
    with client.chat.completions.stream(
        model="m", messages=[{"role": "user", "content": "x"}]
    ) as s:
        theirs = s.get_final_completion().choices[0].message
    ours = play("--env.agent.max-turns", 1).trace["calls"][0]["reply"]
    assert ours["content"] == theirs.content
    assert [(c["id"], *c["function"].values()) for c in ours["tool_calls"]] == [
        (c.id, c.function.name, c.function.arguments) for c in theirs.tool_calls
    ]


def test_two_calls_at_one_index_are_two_calls():
    pieces = [fragment(0, "a", "f", "{"), fragment(0, "a", "f", "}"), fragment(0, "b", "g", "{}")]
    calls = message_of(assemble([*pieces, delta("tool_calls")])).tool_calls
    assert [(c.id, c.name, c.arguments) for c in calls] == [("a", "f", "{}"), ("b", "g", "{}")]


def test_calls_with_no_id_or_the_same_id_get_ids_of_their_own():
    pieces = [fragment(0, None, "f"), fragment(1, "x", "f"), fragment(2, "x", "f"), delta("stop")]
    assert len({call.id for call in message_of(assemble(pieces)).tool_calls}) == 3


def test_halves_of_a_character_in_two_chunks_are_joined():
    pieces = [delta(content="\ud83d"), delta(content="\ude00 \ud800"), delta("stop")]
    assert message_of(assemble(pieces)).content == "😀 \ud800"


def test_an_event_may_span_several_data_lines():
    stream = b'data: {"choices": [{"delta": {"content": "a"},\ndata: "finish_reason": "stop"}]}\n\n'
    assert message_of(assemble([stream])).content == "a"


def test_a_chunk_that_cant_be_read_fails_the_call_rather_than_losing_text():
    with pytest.raises(CallFailure, match="can't be read"):
        assemble([b'data: {"choices": [{"del\n\n', delta(content="b"), delta("stop")])


def test_usage_keeps_cached_and_reasoning_tokens_and_cost():
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "prompt_tokens_details": {"cached_tokens": 90},
        "completion_tokens_details": {"reasoning_tokens": 15},
        "cost": 0.25,
    }
    got = assemble([delta("stop"), event({"usage": usage})]).usage
    assert (got.prompt_tokens, got.cached_input_tokens, got.input_tokens) == (10, 90, 100)
    assert (got.reasoning_tokens, got.cost) == (15, 0.25)


@pytest.mark.parametrize(
    ("status", "text", "overflows"),
    [
        (
            400,
            "This model's maximum context length is 8192 tokens. However, you requested 9000",
            True,
        ),
        (400, "Too long (context_length_exceeded)", True),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", True),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8)", True),
        (400, "The input (9 tokens) is longer than the model's context length (8 tokens).", True),
        (400, "This model's maximum prompt length is 8 but the request contains 9 tokens", True),
        (500, "the request exceeds the available context size, try increasing it", True),
        (413, "<html>Request Entity Too Large</html>", True),
        (413, "Request too large on tokens per minute (TPM): Limit 6000", False),
        (429, "You exceeded your current quota", False),
        (400, "max_tokens is too large: 99999. This model's maximum context length is 8192", False),
        (
            400,
            "'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum "
            "context length is 8192 tokens and your request has 5000 input tokens",
            True,
        ),
        (400, "Input length (9 tokens) exceeds the maximum allowed length (8 tokens).", True),
        (400, "Requested token count exceeds the model's maximum context length.", True),
        (400, "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000", True),
        (400, "the input length exceeds the context length", True),
        (400, "Prompt contains 9 tokens, too large for model with 8 maximum context length", True),
        (500, "Internal server error", False),
    ],
)
def test_overflows_are_told_from_other_limits(status, text, overflows):
    failure = CallFailure(text, status)
    assert failure.is_overflow == overflows
    assert not (overflows and failure.is_transient)


def test_retry_after_takes_seconds_or_a_date():
    assert retry_after_seconds("2.5") == 2.5
    assert retry_after_seconds("Wed, 21 Oct 2015 07:28:00 GMT") == 0
    assert retry_after_seconds("Wed, 21 Oct 2099 07:28:00 GMT") > 1e9
    assert retry_after_seconds("soon") is None
