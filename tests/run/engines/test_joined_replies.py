"""verifiers' chat program must read a joined reply just as it reads its chunks."""

import asyncio
import json
import random

import httpx
import pytest

from support.server import DONE, delta, event, usage_event
from vf_engine.run.engines.verifiers.fast.replies import joined


def read(*streams):
    """What the program would send back of each, or the type of its error."""
    import openai
    from openai.types.chat import ChatCompletionChunk

    core = pytest.importorskip("verifiers.v1.harnesses.utils.core")
    client = openai.AsyncOpenAI(api_key="none", http_client=httpx.AsyncClient(verify=False))

    async def read_one(stream):
        response = httpx.Response(200, content=stream, request=httpx.Request("POST", "http://x"))
        chunks = openai.AsyncStream(cast_to=ChatCompletionChunk, response=response, client=client)
        try:
            completion = await core._read_chat_completion(chunks)
        except Exception as error:
            return type(error)
        choice = completion.choices[0]
        message = json.dumps(choice.message.model_dump(exclude_none=True))
        return message, choice.finish_reason, completion.usage

    async def read_all():
        return [await read_one(stream) for stream in streams]

    return asyncio.run(read_all())


def random_stream(rng):
    def text():
        return rng.choice(["", "a", " é\n", "\u2028", '"}'])

    chunks, calls = [delta(role="assistant", content=rng.choice([None, ""]))], 0
    for _ in range(rng.randrange(8)):
        names = rng.sample(["content", "reasoning", "reasoning_content", "refusal", "own"], 2)
        fields = {name: rng.choice([None, text()]) for name in names}
        if rng.random() < 0.2:
            fields["role"] = "assistant"
        if rng.random() < 0.2:
            fields["reasoning_details"] = [{"type": "reasoning.text", "text": text(), "index": 0}]
        if (index := rng.randrange(-2, calls + 1)) == calls:
            function, calls = {"name": f"f{index}", "arguments": text()}, calls + 1
            call = {"index": index, "id": f"c{index}", "type": "function", "function": function}
            fields["tool_calls"] = [call]
        elif index >= 0:
            fields["tool_calls"] = [{"index": index, "function": {"arguments": text()}}]
        chunks.append(delta(**fields))
    ending = [delta(rng.choice(["stop", "length", "tool_calls", "eos"]))]
    if rng.random() < 0.7:
        ending.insert(rng.randrange(2), usage_event({"prompt_tokens": 3, "completion_tokens": 4}))
    stream = b"".join([*chunks, *ending, DONE])
    return stream.replace(b"\n\n", b"\r\n\r\n") if rng.random() < 0.2 else stream


def test_a_joined_reply_reads_the_same():
    rng = random.Random(0)
    streams = [random_stream(rng) for _ in range(200)]
    assert {joined(stream).count(b"data:") for stream in streams} == {2}
    expected = read(*streams)
    assert all(isinstance(each, tuple) for each in expected)
    assert read(*map(joined, streams)) == expected


@pytest.mark.parametrize(
    "middle",
    [
        event({"error": {"message": "overloaded"}}),
        event({"choices": [{"index": 0, "delta": {"content": "of no object"}}]}),
        delta(content="second").replace(b'"index": 0', b'"index": 1'),
        delta(tool_calls=[{"index": 1, "id": "skips one", "function": {"name": "f"}}]),
        delta(own=1) + delta(own=2),
        b"data: {not json\n\n",
        b"event: named\n" + delta(content="a"),
        DONE,
    ],
)
def test_an_irregular_stream_is_left_to_the_sdk(middle):
    stream = delta(role="assistant") + middle + delta("stop") + DONE
    assert joined(stream) == stream
