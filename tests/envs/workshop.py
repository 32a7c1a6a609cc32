"""An env on verifiers that uses all that the fast path must leave as it is."""

import asyncio
import os
import random
import sys

import verifiers.v1 as vf
from mcp.server.mcpserver import Image

__all__ = ["Jobs", "Workshop"]

IMPORTED_IN = os.getcwd()
NOTES = []
PICTURE = "data:image/png;base64,cG5n"


class Bench(vf.State):
    parts: int = 0


class Tools(vf.Toolset[vf.ToolsetConfig, Bench]):
    TOOL_PREFIX = None

    async def setup_task(self, task):
        self.job = task.prompt_text
        if "unbuildable" in self.job:
            raise LookupError("no bench is free")

    @vf.tool
    def add(self, parts: int) -> str:
        """Add parts."""
        self.state.parts += parts
        NOTES.append(parts)
        print(f"added {parts} for {self.job}")
        return f"{self.state.parts} parts, noted {NOTES}"

    @vf.tool
    def look(self) -> dict:
        """Say what this process has of its own."""
        found = sorted(os.listdir())
        with open("mine", "x"):
            pass
        return {
            "found": found,
            "is_in_its_folder": IMPORTED_IN == os.getcwd() == os.environ["TMPDIR"] == sys.path[0],
            "variables": [os.getenv(name) for name in ("JOB", "SOME_API_KEY")],
            "leads_its_group": os.getpgrp() == os.getpid(),
        }

    @vf.tool
    def photo(self) -> Image:
        """Take a photo."""
        return Image(data=b"png", format="png")

    @vf.tool
    def jam(self) -> str:
        """Fail."""
        raise ValueError("jammed")

    @vf.tool
    def scrap(self) -> str:
        """Never allowed."""
        return "scrapped"

    @vf.tool
    async def wait(self, pid_file: str) -> str:
        """Never return."""
        with open(pid_file, "w") as file:
            file.write(f"{os.getpid()} {os.getppid()} {random.random()} {os.getcwd()}\n")
        await asyncio.Event().wait()


class JobConfig(vf.TaskConfig):
    judge_url: str | None = None
    has_tools: bool = True


class Job(vf.Task[vf.TaskData, Bench, JobConfig]):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig(colocated=True))] if config.has_tools else []

    def runtime_env(self):
        return {"JOB": str(self.data.idx)}

    @vf.intercept
    def forbid(self, request: vf.Request):
        last = request.messages[-1]
        if last.role == "tool" and last.name == "scrap":
            refused = last.model_copy(update={"content": "not allowed"})
            return request.model_copy(update={"messages": [*request.messages[:-1], refused]})
        return None

    @vf.intercept
    def censor(self, response: vf.Response):
        if response.message.content == "break the hook":
            raise KeyError("censor")
        if response.message.content == "darn":
            polite = response.message.model_copy(update={"content": "oh dear"})
            return response.model_copy(update={"message": polite})
        return None

    @vf.stop
    def overloaded(self, trace: vf.Trace):
        return trace.state.parts > 50

    @vf.reward
    async def built(self, trace):
        if trace.last_reply == "break the reward":
            return 1 / 0
        return float(trace.state.parts)

    @vf.reward
    async def judged(self, trace):
        if not (url := self.config.judge_url):
            return 0.0
        judge = vf.Judge(vf.JudgeConfig(base_url=url, api_key_var="JUDGE_KEY", model="judge"))
        return float((await judge.complete(trace.last_reply, trace=trace)).text == "yes")


class JobsConfig(vf.TasksetConfig):
    task: JobConfig = JobConfig()
    prompts: list[str] = ["build"]


class Jobs(vf.Taskset[Job, JobsConfig]):
    def load(self):
        for text in self.config.prompts:
            parts = [{"type": "text", "text": text}]
            parts.append({"type": "image_url", "image_url": {"url": PICTURE}})
            prompt = [vf.UserMessage(content=parts)] if text == "picture" else text
            timeout = {"agent": 3} if text == "slow" else {}
            data = vf.TaskData(prompt=prompt, system_prompt="Be --brief.", timeout=timeout)
            yield Job(data, self.config.task)


def _agent():
    return vf.AgentConfig(harness={"id": "null"}, runtime=vf.SubprocessConfig())


class WorkshopConfig(vf.EnvConfig):
    maker: vf.AgentConfig = _agent()
    checker: vf.AgentConfig = _agent()


class Workshop(vf.Env[WorkshopConfig]):
    async def run(self, task, agents):
        trace = await agents.maker.run(task)
        if trace.last_reply == "break the env":
            raise OSError("the shop is shut")
        if trace.last_reply == "check it":
            data = vf.TaskData(prompt=f"{trace.state.parts} parts")
            await agents.checker.run(Job(data, JobConfig(has_tools=False)))


if __name__ == "__main__":
    Tools.run()
