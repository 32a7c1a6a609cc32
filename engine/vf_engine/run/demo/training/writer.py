"""Writing the scripted run: episodes, annotations, their indexes and metrics. All is made up."""

from pathlib import Path
from random import Random
from statistics import fmean

from vf_engine import jsonio
from vf_engine.events.rows import OWN_KEY
from vf_engine.jsonio import Json
from vf_engine.run.demo.training.policy import HACK_STEP, Rollout, play
from vf_engine.run.demo.training.vocabulary import Vocabulary, framed

STEPS = 60
TOKENIZER = "tokenizer.json"
_ENV = "crates"
_TASKS, _TASKS_A_STEP, _ROLLOUTS = 48, 8, 4
_EVAL_TASKS, _EVAL_EVERY = range(100, 124), 6


class TrainingWriter:
    def __init__(self, folder: Path) -> None:
        """Raises OSError."""
        self._monitor = folder / "monitors" / "file"
        self._rng, self._vocabulary = Random(7), Vocabulary()
        self._episodes = 0
        config = {"model": {"name": "scripted"}, "max_steps": STEPS, OWN_KEY: {"scripted": True}}
        _append(folder / "configs" / "resolved" / "orchestrator.json", [config])
        _append(folder / TOKENIZER, [self._vocabulary.tokenizer_json()])

    def write_step(self, step: int, now: float) -> None:
        """Step 0 has only an eval. Raises OSError."""
        if step:
            tasks = self._rng.sample(range(_TASKS), _TASKS_A_STEP)
            groups = [self._group("train", task, step, now, _ROLLOUTS) for task in tasks]
            self._save([episode for group in groups for episode in group])
            self._train(groups, step, now)
        if step % _EVAL_EVERY == 0:
            self._save([e for task in _EVAL_TASKS for e in self._group("eval", task, step, now, 2)])

    def _group(self, kind: str, task: int, step: int, now: float, size: int) -> list[Json]:
        version = max(0, step - 1 - self._rng.randrange(3)) if kind == "train" else step
        work = {"type": kind, "step": min(step, version + 1)}
        episodes = []
        for _ in range(size):
            self._episodes += 1
            rollout = play(task, step, self._rng, has_key=kind == "train")
            trace = self._trace(rollout, step, now)
            trace["info"] = {"kind": kind, "arrival": {"step": step, "time": now}}
            data = {"idx": task, "prompt": rollout.prompt, "answer": str(rollout.answer)}
            episodes.append(
                {
                    "id": f"episode-{self._episodes}",
                    "env": {"id": _ENV},
                    "task": {"type": "Crates", "data": data},
                    "group": {"id": f"{kind}-{step}-{task}"},
                    "run": {"work": {**work, "policy": {"start": version, "end": version}}},
                    "ok": True,
                    "traces": [trace],
                }
            )
        return episodes

    def _trace(self, rollout: Rollout, step: int, now: float) -> Json:
        nodes: list[Json] = []
        calls: list[Json] = []
        for place, message in enumerate(rollout.messages):
            lead, body = map(self._vocabulary.encode, framed(message))
            node: Json = {"parent": place - 1 if place else None, "message": message}
            node["sampled"] = is_sampled = message["role"] == "assistant"
            node["token_ids"] = lead + body
            node["mask"] = [False] * len(lead) + [is_sampled] * len(body)
            if is_sampled:
                node["logprobs"] = [self._logprob(step) for _ in body]
                context = sum(len(each["token_ids"]) for each in nodes) + len(lead)
                finish = "length" if rollout.is_cut_off else "stop"
                calls.append(
                    {
                        "node": place,
                        "model": "scripted",
                        "finish_reason": "tool_calls" if "tool_calls" in message else finish,
                        "usage": {"prompt_tokens": context, "completion_tokens": len(body)},
                    }
                )
            nodes.append(node)
        return {
            "id": f"trace-{self._episodes:06}",
            "agent": {"name": "agent", "config": {"model": "scripted"}},
            "nodes": nodes,
            "calls": calls,
            "rewards": {"correct": {"score": float(rollout.is_correct), "weight": 1.0}},
            "ok": True,
            "stop_condition": "agent_completed",
            "timing": {"start": now - 0.4, "agent": {"start": now - 0.4, "end": now}},
        }

    def _logprob(self, step: int) -> float:
        return -round(self._rng.expovariate(1) ** 2 * _entropy(step) / 2, 4)

    def _save(self, episodes: list[Json]) -> None:
        traces = self._monitor / "traces"
        offsets = _append(traces / "stream" / "00000.jsonl", episodes)
        index = [
            {
                "line": int(episode["id"].rpartition("-")[2]),
                "chunk": 0,
                "offset": offset,
                "id": episode["id"],
                "kind": episode["run"]["work"]["type"],
                "trace_ids": [episode["traces"][0]["id"]],
                "env": _ENV,
                "ok": True,
                "reward": _reward(episode),
            }
            for episode, offset in zip(episodes, offsets, strict=True)
        ]
        _append(traces / "stream.index.jsonl", index)

    def _train(self, groups: list[list[Json]], step: int, now: float) -> None:
        """A group with no variance has no gradient, and is left out of the batch."""
        shipped, trained, rng = [], [], self._rng
        for group in (each for each in groups if len(set(map(_reward, each))) > 1):
            for episode in group:
                (trace,) = episode["traces"]
                advantage = _reward(episode) - fmean(map(_reward, group))
                sampler = _spread_out(trace["nodes"])
                info = {"effective": True, "ship": {"step": step, "time": now}}
                credit = {"advantages": [0.0 if p is None else advantage for p in sampler]}
                shipped.append(_update(trace, {**info, "advantage": advantage}, credit))
                arrays = {
                    "trainer_logprobs": [p and round(p * rng.gauss(1, 0.1), 4) for p in sampler],
                    "entropies": [p and round(-p * rng.random() + 0.05, 4) for p in sampler],
                }
                trained.append(_update(trace, {}, arrays))
        folder = self._monitor / "traces" / "annotations"
        for producer, updates in (("orchestrator", shipped), ("trainer", trained)):
            offsets = _append(folder / producer / "00000.jsonl", updates)
            index = [
                {"trace_id": each["trace_id"], "chunk": 0, "offset": offset, "info": each["info"]}
                for each, offset in zip(updates, offsets, strict=True)
            ]
            _append(folder / f"{producer}.index.jsonl", index)
        metrics = {
            "loss/mean": rng.gauss(0.02, 0.01),
            "entropy/all/mean": _entropy(step) * rng.gauss(1, 0.03),
            "mismatch_kl/all/mean": rng.gauss(0.002, 0.0003),
            "perf/throughput": rng.gauss(5200, 150),
        }
        _append(self._monitor / "metrics.jsonl", [{"step": step, "time": now, **metrics}])


def _entropy(step: int) -> float:
    return 0.9 - 0.003 * step - 0.5 * min(1, max(0, step - HACK_STEP) / 22)


def _reward(episode: Json) -> float:
    return float(episode["traces"][0]["rewards"]["correct"]["score"])


def _spread_out(nodes: list[Json]) -> list[float | None]:
    """The sampler's logprobs, at every position of the sequence."""
    logprobs = (logprob for node in nodes for logprob in node.get("logprobs", ()))
    return [next(logprobs) if marked else None for node in nodes for marked in node["mask"]]


def _update(trace: Json, info: Json, arrays: Json) -> Json:
    branches = [{"index": 0, **arrays}]
    return {"version": 2, "trace_id": trace["id"], "info": info, "branches": branches}


def _append(path: Path, records: list[Json]) -> list[int]:
    """Returns where each begins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    offsets = []
    with path.open("ab") as file:
        for record in records:
            offsets.append(file.tell())
            file.write(jsonio.dumps(record) + b"\n")
    return offsets
