"""The demo's made-up purchase ledgers. Each hides one invoice that was paid twice."""

import random
from dataclasses import dataclass

HEADER = "row,date,vendor,invoice,amount,memo"
ROWS = 1800
VENDORS = {
    "V-101": "freight",
    "V-114": "packaging",
    "V-127": "cloud hosting",
    "V-133": "lab supplies",
    "V-148": "office lease",
    "V-152": "catering",
    "V-166": "legal services",
    "V-179": "machine parts",
}
_MEMOS = ("net 30", "net 45", "paid on receipt", "partial delivery", "annual renewal", "rush order")


@dataclass(frozen=True)
class Ledger:
    text: str
    invoice: str
    vendor: str
    amount: str


def make_ledger(seed: int) -> Ledger:
    rng = random.Random(seed)
    payments = [
        (rng.choice(list(VENDORS)), f"INV-{number}", f"{rng.randint(4_000, 990_000) / 100:.2f}")
        for number in rng.sample(range(10_000, 99_999), ROWS)
    ]
    first, second = rng.randrange(ROWS // 2), rng.randrange(ROWS // 2, ROWS)
    vendor, invoice, amount = payments[second] = payments[first]
    lines = [HEADER]
    for row, payment in enumerate(payments):
        month, day = divmod(row * 12 * 28 // ROWS, 28)
        date = f"2026-{month + 1:02}-{day + 1:02}"
        lines.append(",".join((str(row + 1), date, *payment, rng.choice(_MEMOS))))
    return Ledger("\n".join(lines), invoice, vendor, amount)
