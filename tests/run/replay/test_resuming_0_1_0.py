"""0.1.0 dropped the fields of a task's messages that it didn't know."""

import json

from support import runs
from support.deriving import replay
from support.server import in_turn, refuse

KEY_IN_0_1_0 = "4e6b01c9639609a1a5b0"


def write_task(path, *, is_whole):
    def only_whole(**fields):
        return fields if is_whole else {}

    image = {"url": "data:image/png;base64,AAAA", **only_whole(detail="low")}
    parts = [{"type": "text", "text": "what"}, {"type": "image_url", "image_url": image}]
    prompt = [{"role": "user", "content": parts, **only_whole(name="ann")}]
    path.write_text(json.dumps({"prompt": prompt, "answer": "x"}))


def test_such_a_run_is_resumed_with_the_messages_that_it_began_with(play, server, tmp_path):
    write_task(tasks := tmp_path / "t.jsonl", is_whole=False)
    server.answer = in_turn(refuse(400), "x")
    saved = play(taskset=tasks)
    assert saved.store.task_keys == {0: KEY_IN_0_1_0}

    write_task(tasks, is_whole=True)
    assert runs.command("run", "--resume", saved.path).returncode == 0
    assert server.bodies[1] == server.bodies[0]
    # A replay is there to show such a change.
    assert "Diverged" in replay(runs.Saved(saved.path)).episode["error"]
