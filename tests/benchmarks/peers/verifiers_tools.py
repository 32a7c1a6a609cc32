"""The benchmarks' env with a stateful tool, for verifiers 0.4.0."""

import verifiers.v1 as vf

__all__ = ["Counts"]


class Count(vf.State):
    total: int = 0


class Counter(vf.Toolset[vf.ToolsetConfig, Count]):
    @vf.tool
    def add(self, amount: int) -> str:
        """Add to the total."""
        self.state.total += amount
        return f"total={self.state.total}"


class Counting(vf.Task[vf.TaskData, Count]):
    @classmethod
    def toolsets(cls, config):
        return [Counter(vf.ToolsetConfig())]

    @vf.reward
    async def counted(self, trace):
        return float(trace.state.total == 3)


class Counts(vf.Taskset[Counting]):
    def load(self):
        for number in range(1000):
            yield Counting(vf.TaskData(prompt=f"Count {number}"), self.config.task)


if __name__ == "__main__":
    Counter.run()
