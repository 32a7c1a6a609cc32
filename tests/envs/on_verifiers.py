"""An env written on verifiers. Its own harness runs in-process, and so starts at once."""

import os

import httpx
import verifiers.v1 as vf
from verifiers.v1.semantic import SemanticEdgeSet

__all__ = ["Duo", "Scripted", "Words"]


class WordData(vf.TaskData):
    answer: str


class WordConfig(vf.TaskConfig):
    judge_url: str | None = None
    scale: str = "1"


class Word(vf.Task[WordData, vf.State, WordConfig]):
    @vf.reward
    async def said(self, trace):
        if url := self.config.judge_url:
            config = vf.JudgeConfig(base_url=url, api_key_var="JUDGE_KEY", model="judge")
            await vf.Judge(config).complete("Is it right?", trace=trace, temperature=0.1)
        return (self.data.answer in trace.last_reply) * float(self.config.scale)


class WordsConfig(vf.TasksetConfig):
    task: WordConfig = WordConfig()
    words: list[str] = ["ok"]
    count: int = 8


class Words(vf.Taskset[Word, WordsConfig]):
    def load(self):
        for number in range(self.config.count):
            data = WordData(prompt=f"task {number}", answer=self.config.words[0])
            yield Word(data, self.config.task)


class ScriptedConfig(vf.HarnessConfig):
    script: str = "chat"


class Scripted(vf.Harness[ScriptedConfig]):
    NEEDS_CONTAINER = EXECUTES_CODE = False

    async def launch(self, ctx, trace, runtime, endpoint, secret, mcp_urls, data):
        headers = {"authorization": f"Bearer {secret}", "x-api-key": secret}
        async with httpx.AsyncClient(base_url=endpoint, headers=headers, timeout=None) as client:
            await getattr(self, self.config.script)(client, trace, user(data.prompt))
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")

    async def chat(self, client, trace, asked):
        await ask(client, "a", asked)

    async def twice(self, client, trace, asked):
        await ask(client, "b", asked, await ask(client, "a", asked), user("again"))

    async def dialects(self, client, trace, asked):
        body = {"model": "x", "stream": True, "instructions": "Be brief.", "input": [asked]}
        (await client.post("/responses", json={**body, "store": False})).raise_for_status()
        body = {"model": "x", "stream": True, "max_tokens": 9, "messages": [user("other")]}
        (await client.post("/messages", json=body)).raise_for_status()

    async def recursive(self, client, trace, asked):
        system = {"role": "system", "content": "Work."}
        first = await ask(client, "w1", system, asked)
        await ask(client, "s1", system, user("help"))
        result = {"role": "tool", "tool_call_id": first["tool_calls"][0]["id"], "content": "done"}
        history = [system, asked, first, result, user("Summarise.")]
        await ask(client, "k1", *history)
        await ask(client, "k2", *history)
        await ask(client, "w2", system, user("In other words: carry on."))
        edges = [
            ("w1", "s1", "subagent_call"),
            ("w1", "k1", "compaction_attempt"),
            ("w1", "k2", "compaction_attempt"),
            ("k2", "w2", "compaction"),
        ]
        names = ("source_request_id", "target_request_id", "type")
        linked = [dict(zip(names, edge, strict=True)) for edge in edges]
        trace.add_semantic_edges(SemanticEdgeSet.model_validate({"edges": linked}))


def user(text):
    return {"role": "user", "content": text}


async def ask(client, name, *messages):
    body = {"model": "x", "stream": True, "messages": messages}
    headers = {"X-ACP-Model-Request-ID": name}
    response = await client.post("/chat/completions", json=body, headers=headers)
    response.raise_for_status()
    if '"tool_calls"' not in response.text:
        return {"role": "assistant", "content": "ok"}
    function = {"name": "rlm", "arguments": "{}"}
    calls = [{"id": f"call_{len(messages)}_0", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


class DuoConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(
        runtime=vf.SubprocessConfig(), sampling=vf.SamplingConfig(temperature=0.2, seed=7)
    )
    breaks_once: bool = False


class Duo(vf.Env[DuoConfig]):
    has_broken = False

    async def run(self, task, agents):
        await agents.agent.run(task)

    async def finalize(self, task, episode):
        if self.config.breaks_once and not self.has_broken:
            self.has_broken = True
            raise RuntimeError(f"the grader is down, says {os.getenv('MODEL_KEY')}")
