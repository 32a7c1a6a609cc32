"""Find a number by asking whether it is higher. Its reward has a bug: a full stop fails it."""

from typing import Literal

import vf_engine as vf

__all__ = ["GuessTaskset"]


class GuessData(vf.TaskData):
    secret: int


class Oracle(vf.Toolset):
    TOOL_PREFIX = None

    async def setup_task(self, task):
        self._secret = task.secret

    @vf.tool
    def ask(self, number: int, side: Literal["above", "below"] = "above", why: str = "") -> str:
        """Whether the secret lies on that side of a number."""
        holds = self._secret > number if side == "above" else self._secret < number
        return "yes" if holds else "no"


class GuessTask(vf.Task[GuessData]):
    @classmethod
    def toolsets(cls, config):
        return [Oracle(vf.ToolsetConfig())]

    @vf.reward
    async def found(self, trace):
        return float(trace.last_reply.split()[-1] == str(self.data.secret))

    @vf.metric
    async def questions(self, trace):
        return len(trace.tool_messages)


class GuessTaskset(vf.Taskset[GuessTask]):
    def load(self):
        for game, secret in enumerate((11, 6, 13, 3, 8, 15, 2, 10)):
            prompt = f"Game {game}: find my number, from 1 to 16."
            yield GuessTask(GuessData(prompt=prompt, secret=secret), self.config.task)
