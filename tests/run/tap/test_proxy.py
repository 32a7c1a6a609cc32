"""What passes through a tap, in both directions."""

import gzip
import json
import random
import socket
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import openai
import pytest

from support.runs import until
from support.server import DONE, DROP, Raw, Say, after, delta, refuse, whole_reply
from vf_engine.events.records import Usage
from vf_engine.llm.dialects import DIALECTS
from vf_engine.llm.wire import tool_call
from vf_engine.read.formats.jsonl.compressed import zstd
from vf_engine.run.runner.output import RunWriter
from vf_engine.run.tap import exchange, proxy
from vf_engine.run.tap.encodings import Unpacker

KEY = "sk-live-0a1b2c3d4e5f6g7h8i9j"
BODY = b'{ "model":"m",\n "messages": [{"role":"user","content":"caf\\u00e9"}], "top_k": 1.0 }'
PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


def test_bytes_and_headers_pass_unchanged_and_unbuffered(tap, server):
    go_on = threading.Event()
    pieces = [b": hello\n\n" + delta(content="Hel"), go_on, delta("stop", content="lo"), DONE]
    server.answer = lambda body: Raw(pieces, headers={"X-Request-Id": "7"})
    headers = {"Authorization": f"Bearer {KEY}", "X-Own": "1", "X-Episode": "e"}
    url = f"{tap.url}/chat/completions?a=%2F"
    with tap.http.stream("POST", url, content=BODY, headers=headers) as response:
        arriving = response.iter_raw()
        assert next(arriving) == pieces[0]
        reader = tap.when(lambda saved: saved.store.running).reader
        until(lambda: reader.take_tokens())
        assert reader.store.live_reply(0, 0, 0).content == "Hel"
        go_on.set()
        assert b"".join(arriving) == b"".join(pieces[2:])
    (sent,) = server.requests
    assert (server.raw_bodies, sent.raw_path) == ([BODY], "/v1/chat/completions?a=%2F")
    assert (sent.headers["Authorization"], sent.headers["X-Own"]) == (f"Bearer {KEY}", "1")
    assert "X-Episode" not in sent.headers and response.headers["X-Request-Id"] == "7"
    saved = tap.end()
    ((_, detail),) = saved.reader.details(saved.store.rows)
    assert detail.body(detail.requests[0]) == json.loads(BODY)
    assert detail.last_reply(detail.requests[0]).text == "Hello"


def in_dialect(dialect, messages):
    def answer(body):
        response = dialect.response("m", messages.pop(0), None, Usage(7, 3))
        if body.get("stream"):
            return Raw([dialect.stream(response)])
        return Raw([json.dumps(response).encode()], headers={"Content-Type": "application/json"})

    return answer


def talk_chat(tap, streamed):
    api = openai.OpenAI(base_url=tap.url, api_key=KEY).chat.completions
    messages = [{"role": "user", "content": "go"}]
    if streamed:
        with api.stream(model="m", messages=messages) as stream:
            reply = stream.get_final_completion()
    else:
        reply = api.create(model="m", messages=messages)
    messages.append(reply.choices[0].message.model_dump())
    messages.append({"role": "tool", "tool_call_id": "c1", "content": "4"})
    api.create(model="m", messages=messages)


def talk_responses(tap, streamed):
    api = openai.OpenAI(base_url=tap.url, api_key=KEY).responses
    items = [{"role": "user", "content": "go"}]
    reply = api.create(model="m", input=items, stream=streamed)
    items += ([*reply][-1].response if streamed else reply).output
    items.append({"type": "function_call_output", "call_id": "c1", "output": "4"})
    api.create(model="m", input=items)


def talk_anthropic(tap, streamed):
    api = anthropic.Anthropic(base_url=tap.other_urls[0], api_key=KEY).messages
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "go"}]}
    if streamed:
        with api.stream(**asked) as stream:
            reply = stream.get_final_message()
    else:
        reply = api.create(**asked)
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "4"}
    asked["messages"].append({"role": "assistant", "content": reply.content})
    asked["messages"].append({"role": "user", "content": [result]})
    api.create(**asked)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("which", range(3), ids=["chat", "responses", "anthropic"])
def test_each_sdks_tool_loop_is_one_episode(new_tap, server, which, streamed):
    asks = {"role": "assistant", "tool_calls": [tool_call("c1", "add", '{"a":2}')]}
    server.answer = in_dialect(DIALECTS[which], [asks, {"role": "assistant", "content": "four"}])
    tap = new_tap("--anthropic-url", server.url)
    (talk_chat, talk_responses, talk_anthropic)[which](tap, streamed)
    saved = tap.end()
    assert (saved.summary["input_tokens"], saved.summary["output_tokens"]) == (14, 6)
    (trace,) = saved.rows[0]["traces"]
    roles = [(node["message"]["role"], node["parent"]) for node in trace["nodes"]]
    assert roles == [("user", None), ("assistant", 0), ("tool", 1), ("assistant", 2)]
    assert saved.episode["status"] == "ok" and KEY.encode() not in saved.all_bytes


def test_of_several_choices_the_first_is_recorded(tap, server):
    second = delta("length", content="other").replace(b'"index": 0', b'"index": 1')
    server.answer = lambda body: Raw([delta(content="fir"), second, delta("stop", content="st")])
    tap.chat("q", n=2)
    assert tap.end().rows[0]["traces"][0]["nodes"][1]["message"]["content"] == "first"


def test_each_url_leads_only_to_its_own_upstream(new_tap, server, new_server):
    other = new_server()
    other.answer = lambda body: whole_reply("hi")
    tap = new_tap("--anthropic-url", f"http://{other.host}")
    tap.http.post(f"{tap.other_urls[0]}/v1/messages", content=BODY, headers={"x-api-key": KEY})
    tap.post("/messages", messages=[])
    assert [request.headers.get("x-api-key") for request in other.requests] == [KEY]
    assert [request.headers.get("x-api-key") for request in server.requests] == [None]
    assert "Authorization" not in server.requests[0].headers


def test_only_the_secret_opens_it_and_is_never_saved(tap, server, caplog):
    base, secret, _ = tap.url.rsplit("/", 2)
    for path in ("/v1", f"/{secret[:-1]}/v1", f"/{secret}x/v1", "/é"):
        assert tap.http.post(f"{base}{path}/chat/completions", content=BODY).status_code == 404
    assert server.requests == []
    with socket.create_connection(("127.0.0.1", httpx.URL(base).port)) as connection:
        connection.sendall(f"GET /{secret}/v1 HTTP/9 oops\r\n\r\n".encode())
        assert b"400" in connection.recv(100)
    server.answer = lambda body: refuse(401, f"bad key {KEY}")
    tap.chat(f"I am at {tap.url}", headers={"Authorization": f"Bearer {KEY}"})
    saved = tap.end().all_bytes.decode() + caplog.text
    assert "bad key" in saved and secret not in saved and KEY not in saved


def test_other_routes_pass_unrecorded(tap, server):
    server.models = [{"id": "m"}]
    assert tap.http.get(f"{tap.url}/models").json() == {"data": [{"id": "m"}]}
    assert tap.post("/embeddings", input="x").status_code == 404
    tap.http.post(tap.url.removesuffix("/v1") + "/tokenize")
    tap.http.post(f"{tap.url}/threads/1/messages", json={"role": "user"})
    assert server.other_paths == ["/v1/embeddings", "/tokenize", "/v1/threads/1/messages"]
    summary = tap.end().summary
    assert (summary["episodes"], summary["planned"], summary["caveat"]) == (0, None, None)


@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
def test_compressed_bodies_pass_packed_and_are_recorded(tap, server, encoding):
    packed = PACKERS[encoding](whole_reply("unpacked").pieces[0])
    server.answer = lambda body: Raw([packed], headers={"Content-Encoding": encoding})
    headers = {"Content-Encoding": encoding, "Accept-Encoding": f"br, {encoding};q=0.5"}
    content = PACKERS[encoding](BODY)
    url = f"{tap.url}/chat/completions"
    with tap.http.stream("POST", url, content=content, headers=headers) as response:
        assert b"".join(response.iter_raw()) == packed
    sent = server.requests[0].headers
    assert (sent["Accept-Encoding"], sent["Content-Length"]) == (
        f"{encoding};q=0.5",
        str(len(content)),
    )
    assert b"unpacked" in tap.end().all_bytes


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_body_unpacks_alike_in_any_pieces(encoding):
    rng = random.Random(0)
    for _ in range(30):
        parts = [rng.randbytes(rng.randrange(50)) * 20 for _ in range(3)]
        packed = b"".join(map(PACKERS[encoding], parts))
        cuts = sorted(rng.sample(range(len(packed)), 5))
        unpacker = Unpacker(encoding, 3000)
        pieces = [packed[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        assert b"".join(map(unpacker.unpack, pieces)) == b"".join(parts)
    with pytest.raises(ValueError, match="unpacks to over"):
        Unpacker(encoding, 100).unpack(PACKERS[encoding](bytes(101)))
    with pytest.raises(ValueError, match="not valid"):
        Unpacker(encoding, 100).unpack(b"plain text")


def test_a_huge_body_passes_whole_and_the_run_says_that_it_is_missing(tap, server, monkeypatch):
    monkeypatch.setattr(proxy, "LARGEST_BODY_BYTES", 1 << 20)
    assert tap.chat("x" * (5 << 20)).status_code == 200
    assert len(server.bodies[0]["messages"][0]["content"]) == 5 << 20
    summary = tap.end().summary
    assert summary["episodes"] == 0 and "over 1 MB" in summary["caveat"]


@pytest.mark.parametrize(
    "broken",
    [(exchange.Exchange, "heard"), (exchange.Exchange, "_finish"), (RunWriter, "write")],
    ids=["stream", "end", "disk"],
)
def test_a_fault_in_recording_never_reaches_the_program(tap, monkeypatch, broken):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(*broken, fail)
    for _ in range(2):
        assert tap.chat("hi").content.endswith(DONE)
    tap.end()
    assert "No space left" in tap.tap.store.caveat and not tap.tap.bus.streaming


def test_a_monitor_is_told_that_the_disk_is_full(tap, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    tap.chat("saved")
    reader = tap.when(lambda saved: saved.store.spent.turns).reader
    monkeypatch.setattr(RunWriter, "write", fail)
    tap.chat("unsaved")
    until(reader.take_tokens)
    assert "No space left" in reader.store.reason


def test_odd_bodies_pass_and_leave_a_run_that_opens(tap, server):
    rng = random.Random(0)
    odd = [None, 1, "", "x", [], {}, [None], [{}], {"type": "text"}, [{"text": 1}], "\ud800"]
    odd += [[{"type": "image_url", "image_url": 3}], [{"type": "tool_use"}], [{"function": 2}]]
    server.answer = lambda body: whole_reply("fine")
    for _ in range(120):
        keys = rng.sample(["content", "tool_calls", "name", "call_id", "type"], 2)
        roles = rng.choices(["user", "assistant", "tool", "system", None], k=rng.randrange(4))
        items = [{"role": role, **{key: rng.choice(odd) for key in keys}} for role in roles]
        body = {
            "messages": items,
            "input": items,
            "model": rng.choice(odd),
            "tools": rng.choice(odd),
        }
        route = rng.choice(["/messages", "/responses"])
        assert tap.http.post(tap.url + route, content=json.dumps(body)).status_code == 200
    saved = tap.end()
    assert not saved.reader.damage and len(saved.rows) == len(saved.episodes) > 50
    assert saved.summary["live_calls"] == 120, saved.summary["caveat"]


def test_a_broken_stream_breaks_for_the_program_too(tap, server):
    server.answer = lambda body: Raw([delta(content="half"), DROP])
    with pytest.raises(httpx.RemoteProtocolError):
        tap.chat("hi")
    episode = tap.end().episode
    assert episode["status"] == "failed" and "broke" in episode["error"]


def test_an_upstream_that_is_down_is_named(tap, server):
    server.close()
    response = tap.chat("hi")
    assert response.status_code == 502 and server.host in response.json()["error"]["message"]
    assert tap.end().episode["status"] == "failed"


@pytest.mark.parametrize(("finish", "status"), [(None, "cancelled"), ("stop", "ok")])
def test_a_program_that_hangs_up_ends_the_call(tap, server, finish, status):
    server.answer = lambda body: Raw([delta(finish, content="half"), threading.Event()])
    with tap.http.stream("POST", f"{tap.url}/chat/completions", content=BODY) as response:
        next(response.iter_raw())
    until(lambda: server.requests[0].transport is None, "the upstream to be let go")
    saved = tap.end()
    assert saved.episode["status"] == status and b"half" in saved.all_bytes


def test_a_pause_holds_calls_and_a_stop_refuses_them(tap, server):
    def is_held(number):
        running = tap.when(lambda saved: number in saved.store.running).store.running
        return running[number].progress.now.kind == "paused"

    with ThreadPoolExecutor() as pool:
        assert tap.ctl("pause").ok
        first = pool.submit(tap.chat, "first")
        until(lambda: is_held(0))
        assert server.requests == [] and tap.ctl("resume").ok
        assert first.result().status_code == 200 and tap.ctl("pause").ok
        second = pool.submit(tap.chat, "second")
        until(lambda: is_held(1))
        for action in ("cancel", "rerun", "concurrency"):
            assert "its own episodes" in tap.ctl(action, episode="t0r0", number=2).message
        tap.ctl("stop")
        assert "stopping" in second.result().text
    assert [episode["status"] for episode in tap.join().episodes] == ["ok", "cancelled"]
    assert len(server.requests) == 1


def test_a_budget_counts_streams_that_report_no_usage(new_tap, server):
    server.answer = lambda body: Say("word " * 100, usage=False)
    tap = new_tap("--max-run-tokens", 100)
    tap.chat("hi")
    summary = tap.join().summary
    assert summary["status"] == "interrupted" and "reached: about 126" in summary["reason"]


def test_many_streams_at_once(tap, server):
    all_here = threading.Event()
    server.answer = lambda body: after(all_here, "same")
    with ThreadPoolExecutor(60) as pool:
        replies = pool.map(tap.chat, ["same"] * 60)
        until(lambda: server.in_flight == 60)
        all_here.set()
        assert {reply.status_code for reply in replies} == {200}
    assert [row.id for row in tap.end().store.rows] == [f"t0r{n}" for n in range(60)]
