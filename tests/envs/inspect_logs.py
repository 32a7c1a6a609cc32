"""Has the real Inspect write logs into the current folder, and prints what it reads from them.

Usage: inspect_logs.py all | stalled
"""

import asyncio
import json
import sys
from collections import Counter
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.agent import as_tool, react
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.log._recorders.chunked.convert import convert_eval_logs_to_chunked
from inspect_ai.model import (
    ChatMessageUser,
    CompactionSummary,
    ContentImage,
    ContentText,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.scorer import Score, includes, mean, model_graded_qa, scorer, value_to_float
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import ToolError, tool

# Inspect would download a tokenizer. Without one it estimates.
sys.modules["tiktoken"] = None

PIXEL = "data:image/png;base64," + "iVBORw0KGgo" * 12
seen = Counter()


def scripted(messages, tools, tool_choice, config):
    first, last = next(m for m in messages if m.role == "user").text, messages[-1]
    names = [each.name for each in tools]
    results = sum(message.role == "tool" for message in messages)

    def call(name, **arguments):
        return ModelOutput.for_tool_call("mockllm/model", name, arguments)

    if "GRADE" in first:
        output = ModelOutput.from_content("mockllm/model", "It fits. GRADE: P")
    elif "flaky" in first and not seen[first]:
        seen[first] += 1
        raise RuntimeError("the first try fails")
    elif "broken" in first:
        raise RuntimeError("it always fails")
    elif "summary" in last.text.lower() and last.role == "user" and len(messages) > 3:
        output = ModelOutput.from_content("mockllm/model", "So far: many sums.")
    elif "helper" in names and not results:
        output = call("helper", input="What is 2+2?")
    elif "long" in first and seen["long"] < 6:
        seen["long"] += 1
        output = call("add", a=1, b=1000)
    elif "submit" in names:
        output = call("submit", answer="4")
    elif "endless" in first or ("add" in first and not results):
        output = call("add", a=2, b=-1 if "badly" in first else 2)
    else:
        output = ModelOutput.from_content("mockllm/model", "It is 4. " + "Surely. " * 20)
    size = sum(len(message.text) for message in messages) // 4
    output.usage = ModelUsage(
        input_tokens=size, output_tokens=5, total_tokens=size + 8, input_tokens_cache_read=3
    )
    return output


@tool
def add():
    async def execute(a: int, b: int):
        """Add two numbers.

        Args:
            a: One.
            b: The other.
        """
        await asyncio.sleep(0.02)
        if b < 0:
            raise ToolError("no negative numbers")
        return "sum " * 300 if b == 1000 else a + b

    return execute


@scorer(metrics={"*": [mean()]})
def rubric():
    async def score(state, target):
        return Score(value={"short": 0.25, "polite": "C"}, explanation="Short, and polite.")

    return score


@solver
def stall():
    async def solve(state, generate):
        state = await generate(state)
        while state.sample_id == 3:
            await asyncio.sleep(1)
        return state

    return solve


def play(task, folder, **options):
    model = get_model("mockllm/model", custom_outputs=scripted)
    (log,) = eval(task, model=model, log_dir=folder, display="none", **options)
    return log.location


def totals(path):
    log = read_eval_log(path)
    good = [sample for sample in log.samples if not sample.error]
    scores = [value_to_float()(next(iter(s.scores.values())).value) for s in good]
    usages = [usage for sample in log.samples for usage in sample.model_usage.values()]
    return {
        "episodes": len(log.samples),
        "failed": len(log.samples) - len(good),
        "reward": sum(scores) / len(scores),
        "input_tokens": sum(u.input_tokens + (u.input_tokens_cache_read or 0) for u in usages),
        "output_tokens": sum(usage.output_tokens for usage in usages),
    }


def write_all():
    picture = [ChatMessageUser(content=[ContentText(text="See?"), ContentImage(image=PIXEL)])]
    inputs = ["add 2 and 2", "add badly", "flaky", "broken", "endless", picture]
    names = ["sum", "badly", "flaky", "broken", "endless", "picture"]
    mixed = Task(
        [
            Sample(text, target="5" if name == "badly" else "4", id=name, metadata={"level": 2})
            for name, text in zip(names, inputs, strict=True)
        ],
        solver=[use_tools(add()), generate()],
        scorer=[includes(), model_graded_qa(partial_credit=True), rubric()],
        name="mixed",
        message_limit=6,
        epochs=2,
    )
    path = play(mixed, "mixed", retry_on_error=1, fail_on_error=False, temperature=0.3)
    write_eval_log(read_eval_log(path), "json/mixed.json")
    convert_eval_logs_to_chunked(path, "chunked", chunk_size=4)
    helper = as_tool(react(name="helper", description="Does sums."))
    lead = Task([Sample("Delegate.", target="4")], solver=react(tools=[helper]), scorer=includes())
    compacting = react(tools=[add()], compaction=CompactionSummary(threshold=1400))
    long = Task([Sample("A long job.", target="4")], solver=compacting, scorer=includes())
    paths = {"mixed": path, "agents": play(lead, "agents"), "long": play(long, "long")}
    Path("totals.json").write_text(json.dumps({name: totals(p) for name, p in paths.items()}))


def write_stalled():
    samples = [Sample(f"Question {n}", target="4", id=n) for n in (1, 2, 3)]
    play(Task(samples, solver=stall(), scorer=includes()), "stalled", log_buffer=1)


{"all": write_all, "stalled": write_stalled}[sys.argv[1]]()
