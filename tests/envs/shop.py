"""An env on the names that verifiers and vf_engine share. Only its import line differs."""

import asyncio

import vf_engine as vf

__all__ = ["ShopEnv", "ShopTaskset"]


class ShopData(vf.TaskData):
    wanted: int


class ShopState(vf.State):
    items: list[str] = []


class Cart(vf.Toolset[vf.ToolsetConfig, ShopState]):
    @vf.tool
    def add(self, item: str, count: int = 1) -> str:
        """Put an item in the cart."""
        self.state.items += [item] * count
        return f"{len(self.state.items)} items"

    @vf.tool(name="list")
    async def contents(self, skip: list[str] | None = None) -> dict:
        """What the cart holds.

        Items in `skip` are left out."""
        return {"items": [item for item in self.state.items if item not in (skip or [])]}

    @vf.tool
    def catalogue(self) -> list[str]:
        return [f"product {number} é" for number in range(3000)]

    @vf.tool
    def pay(self) -> None:
        """Check out."""
        raise RuntimeError("the card was declined")


class ShopTaskConfig(vf.TaskConfig):
    cart: vf.ToolsetConfig = vf.ToolsetConfig()


class ShopTask(vf.Task[ShopData, ShopState, ShopTaskConfig]):
    @classmethod
    def toolsets(cls, config):
        return [Cart(config.cart)]

    async def setup(self, trace, runtime):
        trace.state.items.append("bag")

    @vf.stop
    async def overfull(self, trace: vf.Trace) -> bool:
        return len(trace.state.items) > 8

    @vf.reward(weight=0.5)
    async def filled(self, task, trace):
        return len(trace.state.items) / task.wanted

    @vf.reward(weight=-0.1)
    async def effort(self, trace):
        return {"turns": trace.num_turns, "results": len(trace.tool_messages)}

    @vf.metric
    async def sizes(self, trace):
        return {
            "input": trace.num_input_tokens,
            "output": trace.num_output_tokens,
            "transcript": len(trace.transcript),
            "truncated": trace.is_truncated,
        }


class ShopTasksetConfig(vf.TasksetConfig):
    task: ShopTaskConfig = ShopTaskConfig()


class ShopTaskset(vf.Taskset[ShopTask, ShopTasksetConfig]):
    def load(self):
        for wanted, prompt in enumerate(("buy carefully", "buy greedily", "buy slowly"), 3):
            data = ShopData(prompt=prompt, system_prompt="You shop.", wanted=wanted)
            yield ShopTask(data, self.config.task)


class ShopEnvConfig(vf.EnvConfig):
    shopper: vf.AgentConfig = vf.AgentConfig(max_turns=6)
    clerk: vf.AgentConfig = vf.AgentConfig(
        sampling=vf.SamplingConfig(temperature=0.0, extra_body={"style": {"tone": "dry"}})
    )


class ShopEnv(vf.Env[ShopEnvConfig]):
    async def setup(self, agents):
        agents.clerk.trainable = False

    async def run(self, task, agents):
        (trip,) = await asyncio.gather(agents.shopper.run(task))
        picture = vf.ImageUrlContentPart(
            image_url=vf.ImageUrlSource(url="data:image/png;base64,AA==")
        )
        opening = vf.UserMessage(content=[vf.TextContentPart(text=task.data.prompt), picture])
        async with agents.clerk.interaction(vf.Task(vf.TaskData(system_prompt="Chat."))) as chat:
            first = await chat.turn([opening])
            await chat.turn(f"{first.last_reply} / {trip.stop_condition} / {trip.last_reply}")

    async def finalize(self, task, episode):
        clerk = episode.by_agent["clerk"][0]
        episode.by_agent["shopper"][0].record_reward("chat", clerk.num_turns, weight=0.25)


if __name__ == "__main__":
    Cart.run()
