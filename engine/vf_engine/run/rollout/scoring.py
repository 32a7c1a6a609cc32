"""Running a finished trace's metrics and rewards."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from vf_engine.errors import HarnessError, InputError, TaskError, boundary
from vf_engine.run.authoring.hooks import Hook, Mark, call_all, mark_of, marked
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.authoring.trace import AnyTrace, checked_reward
from vf_engine.run.config.importing import plugged_function
from vf_engine.run.config.validation import flag


def task_hooks(task: AnyTask, kind: Literal["reward", "metric", "stop"]) -> list[Hook]:
    """The task's marked methods, with those that its config adds or changes."""
    own = marked(task, kind)
    plugged = getattr(task.config, f"{kind}s")
    if not plugged:
        return own
    hooks = {hook.name: hook for hook in own}
    for name, config in plugged.items():
        if config.fn:
            function = plugged_function(config.fn)
            mark = mark_of(function, kind) or Mark()
            hooks[name] = Hook(name, function, mark.priority, mark.weight)
        elif name not in hooks:
            setting = flag("env.taskset.task", f"{kind}s", name)
            raise InputError(f"{setting}: {type(task).__name__} has no such {kind}; give its fn")
        hooks[name] = replace(hooks[name], **config.model_dump(exclude={"fn"}, exclude_none=True))
    return sorted(hooks.values(), key=lambda hook: (-hook.priority, hook.name))


async def score(task: AnyTask, harness: object, trace: AnyTrace, runtime: Runtime) -> None:
    offered = {"task": task.data, "trace": trace, "runtime": runtime}
    rewards = task_hooks(task, "reward")
    trace.rewards |= dict.fromkeys(hook.name for hook in rewards)
    if metrics := marked(harness, "metric"):
        with boundary(HarnessError, f"{type(harness).__name__} metric"):
            await _measure(metrics, offered, trace)
    with boundary(TaskError, f"task {type(task).__name__} scoring"):
        await _measure(task_hooks(task, "metric"), offered, trace)
        # All or none: a sum that silently lacks one part would be a wrong reward.
        scores = {
            name: checked_reward(name, value, hook.weight)
            for hook, name, value in _named(rewards, await call_all(rewards, offered))
        }
    _drop_placeholders(trace.rewards, rewards, scores)
    trace.rewards |= scores


async def _measure(hooks: list[Hook], offered: Mapping[str, Any], trace: AnyTrace) -> None:
    if hooks:
        trace.metrics |= dict.fromkeys(hook.name for hook in hooks)
        values = {name: value for _, name, value in _named(hooks, await call_all(hooks, offered))}
        _drop_placeholders(trace.metrics, hooks, values)
        trace.record_metrics(values)


def _named(hooks: list[Hook], results: list[Any]) -> Iterator[tuple[Hook, str, Any]]:
    for hook, result in zip(hooks, results, strict=True):
        items = result.items() if isinstance(result, Mapping) else [(hook.name, result)]
        yield from ((hook, str(name), value) for name, value in items)


def _drop_placeholders(
    table: dict[str, Any], hooks: list[Hook], results: Mapping[str, Any]
) -> None:
    """A hook that returned values by name records nothing under its own."""
    for hook in hooks:
        if hook.name not in results and table.get(hook.name) is None:
            table.pop(hook.name, None)
