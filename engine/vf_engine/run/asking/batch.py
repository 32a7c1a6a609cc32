"""Sending some prompts, as a run of our own engine: so with its retries, throttling and budgets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from vf_engine import jsonio
from vf_engine.events import types as ev
from vf_engine.events.messages import text_of
from vf_engine.events.records import CUT_OFF_FINISHES
from vf_engine.jsonio import Json
from vf_engine.run.asking.prompts import Prompt
from vf_engine.run.config.layers import overlay
from vf_engine.run.engines.choosing import load_config
from vf_engine.run.runner.run import Run


@dataclass
class Reply:
    place: int
    """That of its prompt."""
    text: str = ""
    was_cut_off: bool = False
    error: str | None = None
    is_overflow: bool = False


def new_run(prompts: Sequence[Prompt], settings: Json, folder: Path) -> Run:
    """Its file of tasks goes in `folder`, and so does the run unless the settings say otherwise.
    Raises InputError."""
    tasks = folder / "ask.jsonl"
    rows = ({"system_prompt": prompt.system, "prompt": prompt.user} for prompt in prompts)
    tasks.write_bytes(b"\n".join(map(jsonio.dumps, rows)))
    taskset = {"id": str(tasks), "task": {"scorer": "none"}}
    own = {"env": {"taskset": taskset}, "output_dir": str(folder)}
    return Run(load_config(overlay(own, settings)))


async def play(run: Run, take: Callable[[Reply], None]) -> None:
    """Each reply is handed over as soon as it has come, so that a stop loses none."""
    texts: dict[int, str] = {}
    overflowed: set[int] = set()
    answered: set[int] = set()
    async with run.events() as events:
        async for event in events:
            if type(event) is ev.MessageAdded and event.message["role"] == "assistant":
                texts[event.episode] = text_of(event.message)
            elif type(event) is ev.CallFinished and event.error is None:
                text = run.env.redactor.values(texts.pop(event.episode, ""))
                answered.add(event.episode)
                take(Reply(event.episode, text, event.finish_reason in CUT_OFF_FINISHES))
            elif type(event) is ev.TraceFinished and event.outcome.stop == "context_overflow":
                overflowed.add(event.episode)
            elif type(event) is ev.EpisodeFinished and event.status != "cancelled":
                is_overflow = event.episode in overflowed
                if event.episode not in answered:
                    error = run.env.redactor.error(event.error or "it got no reply")
                    take(Reply(event.episode, error=error, is_overflow=is_overflow))
