"""Saving an author's values for a rescore: they come back the same, or not at all."""

import dataclasses
import enum
import random
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID

import pydantic
import pytest

from vf_engine import jsonio
from vf_engine.run.rollout.saved_values import NoSavedForm, decode, save_values

Point = namedtuple("Point", "x y")


class Colour(enum.StrEnum):
    RED = "red"


@dataclasses.dataclass(frozen=True)
class Box:
    content: object


class Model(pydantic.BaseModel, extra="allow"):
    content: object = None
    other: int = 0


class Text(str):
    pass


LEAVES = [
    *(None, True, 0, -(2**70), 1.0, -0.0, float("inf"), 1j, "", "$", "\ud800é", b"\xff\0"),
    *(Decimal("1.10"), Fraction(1, 3), UUID(int=5), Path("a/b"), Colour.RED, date(2020, 1, 2)),
    *(datetime(2020, 1, 2, tzinfo=UTC), timedelta(days=-1, microseconds=1)),
]


def any_value(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(LEAVES)
    items = [any_value(rng, depth - 1) for _ in range(rng.randrange(1, 4))]
    table = {rng.choice([*LEAVES, "a", "b", (1, 2)]): item for item in items}
    return rng.choice(
        [
            *(items, tuple(items), deque(items, 5), {rng.choice(LEAVES)}, frozenset()),
            *(table, OrderedDict(table), defaultdict(list, table), Counter("aab")),
            *(Box(items), Point(items, 1), Model(content=items, more=table)),
        ]
    )


def round_trip(value):
    return decode(jsonio.loads(jsonio.dumps(save_values({"it": value}).data["it"])), ())


def test_values_come_back_with_their_types():
    rng = random.Random(0)
    for _ in range(500):
        value = any_value(rng, 4)
        again = round_trip(value)
        assert (again, repr(again)) == (value, repr(value))


def test_what_has_no_saved_form_is_listed():
    loop = []
    loop.append(loop)
    values = {
        "loop": loop,
        "huge": [*range(10**6)],
        "function": {"f": len},
        "subclass": Text("a"),
        "factory": defaultdict(lambda: 1),
        "secret": pydantic.SecretStr("a"),
        1: 2,
    }
    saved = save_values(values)
    assert (saved.data, [*saved.unsaved]) == ({}, [*map(str, values)])


@pytest.mark.parametrize(
    "saved",
    [
        ["dataclass", {}, f"{__name__}:Box"],
        ["model", {"content": 1}, f"{__name__}:Model", []],
        ["enum", "BLUE", f"{__name__}:Colour"],
        ["dataclass", {}, "not_imported:Box"],
    ],
)
def test_a_class_that_has_changed_or_gone_is_refused(saved):
    with pytest.raises(NoSavedForm):
        decode({"$": saved}, ())
