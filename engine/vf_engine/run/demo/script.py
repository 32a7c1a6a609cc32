"""What the scripted endpoint says. It reads real requests, so it answers from real tool output."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field

from vf_engine.events.messages import text_of
from vf_engine.jsonio import Json

PLOTS = (
    "clean",
    "rate_limited",
    "summary_retried",
    "filtered",
    "unlucky",
    "compaction_fails",
    "over_budget",
    "wrong_answer",
    "stream_breaks",
    "judge_unavailable",
    "cell_error",
    "clean",
)
"""What goes wrong for each branch's ledger, by its number."""

PEEK = 'rows = ledger.splitlines()\nprint(len(rows) - 1, "payments")\nprint("\\n".join(rows[:4]))'
READ = 'print("\\n".join(rows[1:81]))'
COUNT = """\
seen = {}
for row in rows[1:]:
    seen.setdefault(row.split(",")[3], []).append(row)
twice = [group for group in seen.values() if len(group) > 1][0]
print("\\n".join(twice))"""
DELEGATE = """\
checks = await asyncio.gather(*[
    rlm("Is this one complete payment? Check `row`.", row=row) for row in twice
])
print(checks)
print(await vendor_info(twice[0].split(",")[2]))"""
_COMMA_EVERY = 5
"""Some findings write 4512.30 as 4,512.30, which the env's `amount` reward wrongly refuses."""
_PAYMENT = re.compile(r"(\d+),(2026-\d\d-\d\d),(V-\d+),(INV-\d+),([\d.]+)")


@dataclass
class Reply:
    content: str = ""
    reasoning: str = ""
    tool: tuple[str, Json] | None = None
    finish_reason: str = "stop"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    breaks: bool = False
    """The connection drops halfway."""


_BAD_LUCK = {
    1: Reply("The server is overloaded.", status=503),
    2: Reply("The request was blocked by a safety filter.", status=400),
}
"""With a judge that then rambles, one episode is retried at all three levels."""


def _cell(reasoning: str, code: str) -> Reply:
    return Reply(reasoning=reasoning, tool=("ipython", {"code": code}), finish_reason="tool_calls")


class Script:
    def __init__(self) -> None:
        self._asked: Counter[tuple[str, int]] = Counter()

    def _first_time(self, what: str, branch: int) -> bool:
        """True on every other asking, so that a fault is followed by a success."""
        self._asked[what, branch] += 1
        return self._asked[what, branch] % 2 == 1

    def reply(self, body: Json) -> Reply:
        messages = body["messages"]
        said = "\n".join(text_of(message) for message in messages if message["role"] == "user")
        results = [text_of(message) for message in messages if message["role"] == "tool"]
        match = re.search(r"branch (\d+)", said, re.IGNORECASE)
        if "ipython" not in str(body.get("tools")) and "The auditor reports" not in said:
            return Reply(f"I am a scripted stand-in, and can only repeat you. {said}")
        if match is None:
            return _subagent(results)
        branch = int(match[1])
        plot = PLOTS[branch % len(PLOTS)]
        if "The auditor reports" in said:
            return self._judge(branch, plot, said, results)
        if body.get("tool_choice") == "none":
            return self._summary(branch, plot)
        if "Handoff" in said:
            return self._after_summary(branch, plot, results)
        return self._before_summary(branch, plot, results)

    def _before_summary(self, branch: int, plot: str, results: list[str]) -> Reply:
        if not results:
            if plot == "rate_limited" and self._first_time("start", branch):
                return Reply(
                    "Rate limit reached; slow down.", status=429, headers={"Retry-After": "4"}
                )
            return _cell(
                "The ledger is far too long to read into the conversation, so I will keep it in "
                "the kernel. First I need its size and its columns.",
                PEEK,
            )
        if len(results) == 1:
            if plot == "unlucky":
                self._asked["unlucky", branch] += 1
                if fault := _BAD_LUCK.get(self._asked["unlucky", branch]):
                    return fault
            reply = _cell(
                "Six columns, with the invoice number in the fourth. Before I trust a simple "
                "split, I want to see whether memos hold commas or the numbers vary in format.",
                READ,
            )
            reply.breaks = plot == "stream_breaks" and self._first_time("read", branch)
            return reply
        return _cell("The format is regular. One more sample, to be sure of it.", READ)

    def _summary(self, branch: int, plot: str) -> Reply:
        text = (
            f"Handoff for branch {branch}. Task: one invoice in `ledger` was paid twice; report "
            "its number, its vendor and the amount overpaid.\n"
            "- `rows` holds the lines, header first: row, date, vendor, invoice, amount, memo.\n"
            "- The rows I sampled are regular, and no memo holds a comma.\n"
            "- Next: group the rows by invoice, then have sub-agents check both payments."
        )
        if plot == "compaction_fails":
            if self._first_time("summary", branch):
                return Reply(
                    reasoning="So many rows went by that I am unsure which of them matter."
                )
            return Reply(text[:120], finish_reason="length")
        if plot == "summary_retried" and self._first_time("summary", branch):
            return _cell("I should look at more rows before I summarise.", READ)
        return Reply(text)

    def _after_summary(self, branch: int, plot: str, results: list[str]) -> Reply:
        if plot == "over_budget":
            start = 100 * (len(results) + 1)
            return _cell("No repeat so far. On to the next rows.", f"rows[{start}:{start + 1}]")
        if plot == "cell_error" and not results:
            return _cell("Grouping by invoice will show the repeat.", 'rows[0].split(",")[7]')
        payments = _PAYMENT.findall("\n".join(results))
        if not payments:
            return _cell("Grouping the rows by invoice number will expose the repeat.", COUNT)
        if "refunds" not in results[-1]:
            if plot == "filtered" and self._first_time("delegate", branch):
                return Reply("The request was blocked by a safety filter.", status=400)
            return _cell(
                "Two rows share an invoice. They could be instalments, so I will have each one "
                "checked on its own, and look up how the vendor handles refunds.",
                DELEGATE,
            )
        (row, date, vendor, invoice, amount), (other_row, other_date, *_) = payments[:2]
        if plot == "wrong_answer":
            invoice = f"INV-{row}"
        if branch % _COMMA_EVERY == 1:
            amount = f"{float(amount):,.2f}"
        return Reply(
            f"## Finding for branch {branch}\n\nInvoice **{invoice}** from vendor `{vendor}` was "
            f"paid twice:\n\n- row {row}, on {date}\n- row {other_row}, on {other_date}\n\n"
            f"Both are complete payments, so the overpayment is **{amount}**. "
            "The vendor refunds by credit note within 90 days.",
            "Both checks agree that these are full payments of the same amount.",
        )

    def _judge(self, branch: int, plot: str, said: str, results: list[str]) -> Reply:
        if plot == "judge_unavailable":
            return Reply("This deployment is being retired.", status=410)
        invoice = next(iter(re.findall(r"INV-\d+", said)), "")
        if not results:
            call = ("find_payments", {"invoice": invoice})
            return Reply(f"I will look up {invoice}.", tool=call, finish_reason="tool_calls")
        if plot == "unlucky" and self._first_time("verdict", branch):
            return Reply("The two rows look alike, though one could argue either way about them.")
        if len(_PAYMENT.findall(results[-1])) == 2:
            return Reply(f"The books show two equal payments of {invoice}.\n\nVERDICT: confirmed")
        return Reply(f"The books hold no payment of {invoice}.\n\nVERDICT: refuted")


def _subagent(results: list[str]) -> Reply:
    if not results:
        return _cell("I will read the row's fields.", 'row.split(",")')
    try:
        fields = json.loads(results[-1].replace("'", '"'))
        return Reply(f"Yes: a full payment of {fields[4]}, made on {fields[1]}.")
    except (ValueError, LookupError):
        return Reply("I could not read that row.")
