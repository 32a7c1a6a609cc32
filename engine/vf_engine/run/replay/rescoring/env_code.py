"""Reading an env's source for what a run can't have saved, and a rescore would miss in silence."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from vf_engine.events.records import SourceFile
from vf_engine.run.replay.rescoring.global_uses import Function, functions_in

_SCORING_MARKS = {"reward", "metric"}
_PLAYING_MARKS = {"tool", "stop", "intercept"}
_ENV_HOOKS = {"run", "finalize"}
_PLAYING_HOOKS = _ENV_HOOKS | {
    *("setup", "setup_task", "start", "stop", "toolsets", "runtime_env", "preload"),
    *("session", "launch", "prepare_prompt"),
}
_DUMPS = {"model_dump", "model_dump_json", "to_record"}
_HOLD_NO_SCORES = {"data", "state", "config", "message", "usage"}


class EnvCode:
    def __init__(self, sources: Iterable[SourceFile]) -> None:
        modules: dict[str, ast.Module] = {}
        for file in sources:
            path = Path(file.path)
            name = path.parent.name if path.stem == "__init__" else path.stem
            with suppress(OSError, SyntaxError, ValueError):
                body = ast.parse(path.read_bytes()).body
                modules.setdefault(name, ast.Module([], [])).body += body
        self._functions = functions_in(modules)
        hooks = [function for function in self._functions if _is_a_playing_hook(function)]
        self._helpers = [function for function in self._functions if function not in hooks]
        self._playing = self._reached_from(hooks)
        self.scoring_names = [
            function.name
            for function in self._functions
            if function.decorators & _SCORING_MARKS
            or (function.is_method and function.name == "score")
        ]
        self.dumps_scores = any(
            call[-1] in _DUMPS and call[-2] not in _HOLD_NO_SCORES
            for function in self._reached_from(hook for hook in hooks if hook.name in _ENV_HOOKS)
            for call in function.calls
            if len(call) > 1
        )
        """Its hooks may read a trace's scores from a dump, which a run doesn't notice."""
        self.unsaved_read = cache(self._unsaved_read)

    def _unsaved_read(self, name: str) -> str | None:
        """Why the reward or metric of that name can't be trusted, unless the episode is played."""
        scoring = self._reached_from(each for each in self._helpers if each.name == name)
        read = {each for function in scoring for each in function.reads}
        for function in self._playing:
            # What scoring assigns for itself, such as a client made on first use, will be there.
            written = function.changes | (set() if function in scoring else function.assigns)
            if shared := sorted(read & written):
                return (
                    f"{name}() reads the global {shared[0]}, which {function.name}() changes as "
                    "an episode plays, and no global is saved"
                )
        return None

    def _reached_from(self, first: Iterable[Function]) -> list[Function]:
        reached = [*first]
        for function in reached:
            reached += [
                helper
                for helper in self._helpers
                if helper.name in function.mentions and helper not in reached
            ]
        return reached


def _is_a_playing_hook(function: Function) -> bool:
    is_named_so = function.is_method and function.name in _PLAYING_HOOKS
    return bool(function.decorators & _PLAYING_MARKS) or (
        is_named_so and not function.decorators & _SCORING_MARKS
    )
