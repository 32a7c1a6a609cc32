"""Small runs in the formats of verifiers and prime-rl, written from their descriptions."""

import json
import struct
from pathlib import Path

from support.recordings import START
from vf_engine.read.formats.jsonl.compressed import zstd


def said(role, content=None, **more):
    return {"role": role, "content": content, **more}


def v0_row(task=0, reward=1.0, **more):
    return {
        "example_id": task,
        "prompt": [said("system", "Be brief."), said("user", f"question {task}")],
        "completion": [said("assistant", f"answer {task}")],
        "answer": str(task),
        "reward": reward,
        **more,
    }


def v1_trace(task=0, reward=1.0, nodes=None, name="agent", **more):
    """`nodes` are (parent, message, links...). Each assistant's is sampled by a call of 1s."""
    nodes = nodes or [(None, said("user", f"question {task}")), (0, said("assistant", "answer"))]
    replies = [n for n, (_, message, *_) in enumerate(nodes) if message["role"] == "assistant"]
    end = START + 2 * len(replies)
    client = {"base_url": "http://host/v1", "api_key_var": "KEY", "headers": {"X-Team": "hunter2"}}
    config = {"model": "m", "client": client, "harness": {"id": "null"}, "sampling": {"seed": 1}}
    return {
        "id": f"{name}-{task}",
        "task": {"type": "Task", "data": {"idx": task, "prompt": f"question {task}"}},
        "agent": {"name": name, "trainable": True, "config": config},
        "nodes": [
            {
                "parent": parent,
                "message": message,
                "sampled": message["role"] == "assistant",
                "semantic_parents": [{"type": kind, "node": node} for kind, node in links],
            }
            for parent, message, *links in nodes
        ],
        "calls": [
            {
                "node": node,
                "finish_reason": "stop",
                "usage": {"prompt_tokens": 10, "completion_tokens": 2, "cached_input_tokens": 5},
                "time": {"start": START + 2 * turn, "end": START + 2 * turn + 1},
            }
            for turn, node in enumerate(replies)
        ],
        "rewards": {} if reward is None else {"right": {"score": reward, "weight": 1}},
        "ok": True,
        "stop_condition": "agent_completed",
        "errors": [],
        "timing": {"start": START, "agent": {"start": START, "end": end}},
        **more,
    }


def v1_episode(*traces, **more):
    ok = all(trace["ok"] for trace in traces)
    return {"env": {"id": "quiz"}, "task": traces[0]["task"], "ok": ok, "traces": traces, **more}


def training_episode(task, reward, step, kind="train", env="quiz", **more):
    run = {"type": "train", "work": {"type": kind, "step": step}}
    group = {"id": f"{env}-{kind}-{step}-{task}"}
    trace = v1_trace(task, reward, **more)
    return v1_episode(trace, env={"id": "x", "name": env}, run=run, group=group)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def write(path, *records, append=False):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab" if append else "wb") as file:
        file.write(lines(*records))
    return path


def zstd_frames(data, frame_bytes=700):
    return [zstd.compress(data[at : at + frame_bytes]) for at in range(0, len(data), frame_bytes)]


def compress(path, frame_bytes=700):
    """As prime-rl seals a chunk: in zstd's seekable format, which ends in a table of its frames."""
    frames = zstd_frames(path.read_bytes(), frame_bytes)
    table = b"".join(struct.pack("<II", len(each), len(zstd.decompress(each))) for each in frames)
    table += struct.pack("<IBI", len(frames), 0, 0x8F92EAB1)
    packed = Path(f"{path}.zst")
    packed.write_bytes(b"".join([*frames, struct.pack("<II", 0x184D2A5E, len(table)), table]))
    path.unlink()
    return packed


def delta_file(traces, trace, step=2, **more):
    """A rollout in flight, whose first request has been sent."""
    dispatch = {"id": f"d-{trace['id']}", "kind": "train", "env": "quiz", "step": step}
    return write(
        Path(traces, "live", f"{trace['id']}.jsonl"),
        {
            "trace": trace["id"],
            "open": {"id": trace["id"], "task": trace["task"]},
            "set": {"agent": trace["agent"], "timing": {"start": START}, "ok": False},
            "dispatch": {**dispatch, "started": START, **more},
        },
        {"trace": trace["id"], "pending": [trace["nodes"][0]["message"]]},
    )
