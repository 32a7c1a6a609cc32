"""The files of Inspect, Harbor, NeMo Gym and verl, in the shapes that they write."""

import json
import zipfile
from pathlib import Path

from support.saved import said


def write_json(path, value):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def inspect_sample(id=1, value="C", **more):
    """As of 2024: no ids, spans or pools."""
    question, reply = said("user", f"Question {id}?"), said("assistant", "Four.")
    return {
        "id": id,
        "epoch": 1,
        "input": question["content"],
        "target": "4",
        "messages": [question, reply],
        "scores": {"match": {"value": value}},
        "events": [model_event([question], reply)],
        **more,
    }


def model_event(prompt, reply, stop="stop", **more):
    output = {"choices": [{"message": reply, "stop_reason": stop}]}
    return {"event": "model", "model": "m", "input": prompt, "output": output, **more}


def inspect_header(**more):
    spec = {"run_id": "r", "task_id": "t", "task": "quiz", "model": "m"}
    return {"version": 2, "status": "success", "eval": spec, **more}


def write_eval(path, samples, **header):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": inspect_header()["eval"]}))
        for sample in samples:
            archive.writestr(
                f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample)
            )
        brief = [{k: v for k, v in s.items() if k not in ("events", "messages")} for s in samples]
        archive.writestr("summaries.json", json.dumps(brief))
        archive.writestr("header.json", json.dumps(inspect_header(**header)))
    return Path(path)


def trajectory(*steps, **more):
    steps = steps or (step("user", "Count the lines."), tool_step(), step("agent", "Three."))
    agent = {"name": "terminus-2", "version": "2", "model_name": "m"}
    return {"schema_version": "ATIF-v1.7", "agent": agent, "steps": list(steps), **more}


def step(source, message, **more):
    return {"source": source, "message": message, **more}


def tool_step(**result):
    return step(
        "agent",
        "I'll look.",
        tool_calls=[{"tool_call_id": "c", "function_name": "bash", "arguments": {"cmd": "wc"}}],
        observation={"results": [{"content": "3 lines", **result}]},
        metrics={"prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 60},
    )


def start_trial(job, name, model="m"):
    folder = Path(job) / f"{name:_<9}"
    kwargs = {"temperature": 0.7, "api_key": "sk-0123456789abcdefghijklmn"}
    agent = {"name": "terminus-2", "model_name": model, "kwargs": kwargs}
    task = {"path": f"tasks/{name.partition('__')[0]}", "source": "bench"}
    config = {"trial_name": folder.name, "task": task, "agent": agent}
    write_json(folder / "config.json", config)
    return folder, config


def write_trial(job, name, rewards, exception=None, second=0, model="m", **more):
    folder, config = start_trial(job, name, model)
    write_json(folder / "agent/trajectory.json", trajectory())
    began, ended = f"2026-01-01T00:00:{second:02}Z", "2026-01-01T00:01:00Z"
    result = {
        "task_name": name.partition("__")[0],
        "trial_name": folder.name,
        "source": "bench",
        "config": config,
        "verifier_result": rewards and {"rewards": rewards},
        "exception_info": exception and {"exception_type": exception, "exception_message": "oh"},
        "started_at": began,
        "finished_at": ended,
        "agent_execution": {"started_at": began, "finished_at": ended},
    }
    write_json(folder / "result.json", result | more)
    return folder


def gym_row(task=0, rollout=0, reward=1.0, **more):
    output = [
        {"type": "reasoning", "summary": [{"text": "I should add."}]},
        {"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "4"},
        {"type": "message", "role": "assistant", "content": [{"text": "Four."}]},
    ]
    usage = {"input_tokens": 30, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 10}}
    return {
        "responses_create_params": {"input": [said("user", f"Sum {task}")], "temperature": 0.5},
        "response": {"model": "m", "output": output, "usage": usage},
        "reward": reward,
        "_ng_task_index": task,
        "_ng_rollout_index": rollout,
        **more,
    }


def verl_row(question="2+2?", output="Four.", score=1.0, **more):
    prompt = f"system\nBe brief.\nuser\n{question}\nassistant\n"
    return {"input": prompt, "output": output, "gts": "4", "score": score, **more}
