"""What holds when a tap is killed outright, and when others can read its URL."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.runs import COMMAND, Saved, command, until

KILLING = """
import os, signal, httpx

url = os.environ["OPENAI_BASE_URL"]
for name in ("scored", "quiet"):
    body = {"model": "m", "messages": [{"role": "user", "content": name}]}
    httpx.post(f"{url}/chat/completions", json=body, headers={"X-Episode": name})
httpx.post(f"{url}/reward", json={"episode": "scored", "reward": 0.5})
os.kill(os.getppid(), signal.SIGKILL)
"""
AS_EACH_USER = """
import os, sys, urllib.error, urllib.request

def status():
    body = b'{"model": "m", "messages": []}'
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    try:
        return urllib.request.urlopen(url, body).status
    except urllib.error.HTTPError as refusal:
        return refusal.code

print(status())
os.setuid(65534)
print(status())
"""


def tapped(server, source, *arguments):
    Path("agent.py").write_text(source)
    flags = "--client.base-url", server.url, "--run.name", "run", "--end-after", "600"
    return ["tap", *flags, "--", sys.executable, "agent.py", *arguments]


def test_a_tap_that_is_killed_outright_still_gets_its_rows(server):
    server.answer = lambda body: "hello"
    assert subprocess.run([COMMAND, *tapped(server, KILLING)]).returncode == -9
    saved = Saved("outputs/run")
    assert [row.reward for row in saved.store.rows] == [0.5, None]
    scored, quiet = until(lambda: saved.rows, "traces.jsonl")
    assert scored["traces"][0]["rewards"]["reward"]["score"] == 0.5
    assert (quiet["ok"], quiet["errors"][0]["type"]) == (False, "Cancelled")
    assert [node["message"]["content"] for node in quiet["traces"][0]["nodes"]] == [
        "quiet",
        "hello",
    ]


@pytest.mark.skipif(sys.platform != "linux" or os.getuid() != 0, reason="changes its user")
@pytest.mark.parametrize(("argument", "status"), [("{url}", "403"), ("plain", "200")])
def test_a_url_that_ps_shows_serves_only_its_own_user(server, argument, status):
    assert command(*tapped(server, AS_EACH_USER, argument)).stdout.split() == ["200", status]
    assert len(server.requests) == (1 if status == "403" else 2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_the_user_behind_a_connection_is_known_only_while_it_is_open():
    from vf_engine.run.tap.peers import is_a_stranger

    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        with listener.accept()[0] as served:
            ends = served.getpeername(), served.getsockname()
            assert not is_a_stranger(*ends)
            client.close()
            assert is_a_stranger(*ends)
