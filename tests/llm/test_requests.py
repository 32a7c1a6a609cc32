"""Reading a request's conversation in each dialect, and an endpoint's list of models."""

import pytest

from vf_engine.events.messages import Message
from vf_engine.llm.dialects import dialect_of
from vf_engine.read.formats.saved.messages import chat_message

IMAGE = "data:image/png;base64,AAAA"
RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"role": "developer", "content": [{"type": "input_text", "text": "Rules."}]},
        {"role": "user", "content": [{"type": "input_image", "image_url": IMAGE}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Let me look."}]},
        {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "g", "input": "ls"},
        {"type": "function_call_output", "call_id": "a", "output": "1"},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "2"},
    ],
}
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        {"role": "user", "content": "Look."},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                {"type": "text", "text": "Let me look."},
                {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "1"},
                {"type": "text", "text": "And this?"},
                {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}},
            ],
        },
    ],
}


@pytest.mark.parametrize(
    ("route", "body"),
    [("/responses", RESPONSES), ("/responses", {"input": "Hi."}), ("/messages", ANTHROPIC)],
)
def test_a_conversation_reads_as_verifiers_reads_it(route, body):
    dialects = pytest.importorskip("verifiers.v1.dialects").DIALECTS
    theirs = next(each for each in dialects if each.upstream_path.endswith(route))

    def seen(messages):
        messages = [chat_message(dict(message)) for message in messages]
        return [
            (each["role"], each.get("tool_call_id"), Message(each).full_text) for each in messages
        ]

    expected = seen(message.model_dump() for message in theirs.parse_request(body).messages)
    assert seen(dialect_of(route).conversation(body)) == expected


@pytest.mark.parametrize("key_flags", [(), ("--client.api-key-var", "OWN_KEY")])
def test_the_model_list_gets_the_endpoints_headers_and_none_of_openais(
    play, server, monkeypatch, key_flags
):
    for name in ("OWN_KEY", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, f"value-of-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Other: value-of-OPENAI")
    server.models = [{"id": "m", "max_model_len": 100_000}]
    flags = "--env.agent.harness.compaction", "true", "--client.headers.X-Team", "blue"
    assert play(*flags, *key_flags).trace["compaction_threshold"] == 100_000 - 16_384
    (headers,) = server.listing_headers
    assert headers.get("authorization") == ("Bearer value-of-OWN_KEY" if key_flags else None)
    assert headers["x-team"] == "blue" and "OPENAI" not in str(headers)
