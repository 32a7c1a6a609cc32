"""`ledger-audit`: an RLM solver searches a long ledger, and a judge checks its finding."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import vf_engine as vf
from vf_engine.run.demo.ledger import VENDORS, make_ledger

__all__ = ["AuditEnv", "AuditHarness", "AuditTaskset"]

TURN_BUDGET = 14


class AuditData(vf.TaskData):
    seed: int
    invoice: str
    amount: str


class AuditState(vf.State):
    requests: int = 0


class Vendors(vf.Toolset[vf.ToolsetConfig, AuditState]):
    TOOL_PREFIX = None

    @vf.tool
    def vendor_info(self, vendor: str) -> dict[str, str]:
        """What a vendor supplies, and its terms for refunds."""
        return {"vendor": vendor, "supplies": VENDORS[vendor], "refunds": "credit note, 90 days"}


class AuditTask(vf.Task[AuditData, AuditState]):
    @classmethod
    def toolsets(cls, config: vf.TaskConfig) -> list[vf.Toolset[Any, Any]]:
        return [Vendors(vf.ToolsetConfig())]

    def preload(self) -> dict[str, Any]:
        return {"ledger": make_ledger(self.data.seed).text}

    @vf.reward(weight=0.6)
    async def invoice(self, trace: vf.Trace) -> float:
        return float(self.data.invoice in trace.last_reply)

    @vf.reward(weight=0.2)
    async def amount(self, trace: vf.Trace) -> float:
        # The demo's bug to find: some right answers get nothing here. Read what they say.
        return float(self.data.amount in trace.last_reply)

    @vf.metric
    async def cells(self, trace: vf.Trace) -> float:
        return len(trace.tool_messages)


class AuditTaskset(vf.Taskset[AuditTask]):
    INFINITE = True

    def load(self) -> Iterator[AuditTask]:
        for seed in itertools.count():
            ledger = make_ledger(seed)
            prompt = (
                f"The variable `ledger` holds the year's payments of branch {seed}, as CSV. "
                "One invoice was paid twice. Report its number, its vendor and the amount overpaid."
            )
            data = AuditData(prompt=prompt, seed=seed, invoice=ledger.invoice, amount=ledger.amount)
            yield AuditTask(data, self.config.task)


class AuditHarness(vf.RLMHarness):
    def prepare_prompt(self, prompt: vf.Messages, state: AuditState) -> vf.Messages | None:
        """Warn the agent, once, that its budget is running down."""
        state.requests += 1
        if state.requests != 3:
            return None
        reminder = f"Reminder: you and your sub-agents have {TURN_BUDGET} turns in all."
        return [*prompt, vf.UserMessage(content=reminder)]


class ReviewData(vf.TaskData):
    seed: int


class Books(vf.Toolset):
    TOOL_PREFIX = None

    async def setup_task(self, task: ReviewData) -> None:
        self._rows = make_ledger(task.seed).text.splitlines()

    @vf.tool
    def find_payments(self, invoice: str) -> str:
        """The ledger's rows for one invoice number."""
        return "\n".join(row for row in self._rows if f",{invoice}," in row) or "no such invoice"


class ReviewTask(vf.Task[ReviewData]):
    @classmethod
    def toolsets(cls, config: vf.TaskConfig) -> list[vf.Toolset[Any, Any]]:
        return [Books(vf.ToolsetConfig())]


class AuditEnvConfig(vf.EnvConfig):
    solver: vf.AgentConfig = vf.AgentConfig(
        harness=vf.RLMHarnessConfig(
            id="ledger-audit",
            max_total_turns=TURN_BUDGET,
            builtin_skills=[],
            compaction=vf.CompactionConfig(summarize_at_tokens=(1800, 2400), max_attempts=2),
        ),
        retries=vf.RetryConfig(
            rules=[vf.RetryRule(type="ProviderError", status_code=[400], max_retries=1)]
        ),
    )
    judge: vf.AgentConfig = vf.AgentConfig(
        harness=vf.HarnessConfig(id="null"),
        max_turns=4,
        sampling=vf.SamplingConfig(temperature=0.0, max_tokens=256),
    )
    retries: vf.RetryConfig = vf.RetryConfig(
        rules=[vf.RetryRule(type="EnvError", message="no verdict", max_retries=1)]
    )


class AuditEnv(vf.Env[AuditEnvConfig]):
    async def setup(self, agents: vf.Agents) -> None:
        agents.judge.trainable = False

    async def run(self, task: vf.Task[Any, Any, Any], agents: vf.Agents) -> None:
        audit = await agents.solver.run(task)
        if not audit.ok or audit.is_truncated:
            return
        review = ReviewData(
            idx=task.data.idx,
            seed=task.data.seed,
            system_prompt="Check an auditor's finding against the books. "
            "End with `VERDICT: confirmed` or `VERDICT: refuted`.",
            prompt=f"The auditor reports:\n\n{audit.last_reply}",
        )
        judged = await agents.judge.run(ReviewTask(review))
        if judged.ok:
            verdict = re.search(r"VERDICT: *(confirmed|refuted)", judged.last_reply, re.IGNORECASE)
            if verdict is None:
                raise ValueError(f"the judge gave no verdict: {judged.last_reply[-80:]!r}")
            audit.record_reward("confirmed", verdict[1].lower() == "confirmed", weight=0.2)
