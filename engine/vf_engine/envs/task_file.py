"""A `.jsonl` file as a taskset: one task a line, with `prompt` or `question`, and `answer`."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError, field_validator

import vf_engine as vf
from vf_engine.errors import InputError
from vf_engine.jsonio import Json

__all__ = ["FileTaskset"]

MAX_LINE_CHARS = 64 << 20
_NUMBER = re.compile(
    r"(?:(?<![\w)])[-−][$€£]?)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:[eE][-+]?\d{1,3}\b)?"
)


def last_number(text: str) -> Decimal | None:
    numbers = _NUMBER.findall(text)
    return Decimal(re.sub("[,$€£]", "", numbers[-1]).replace("−", "-")) if numbers else None


_SCORERS: dict[str, Callable[[str, str], bool]] = {
    "exact": lambda reply, answer: reply == answer,
    "contains": lambda reply, answer: answer.casefold() in reply.casefold(),
    "last-number": lambda reply, answer: last_number(reply) == last_number(answer),
}


class FileTaskConfig(vf.TaskConfig):
    scorer: Literal["exact", "contains", "last-number"] = "exact"

    @field_validator("scorer", mode="before")
    @classmethod
    def _any_separator(cls, name: Any) -> Any:
        return re.sub("[_ ]", "-", name.lower()) if isinstance(name, str) else name


class FileTasksetConfig(vf.TasksetConfig):
    task: FileTaskConfig = FileTaskConfig()


class FileTaskData(vf.TaskData):
    answer: str | list[str] | None = None
    """A list holds alternatives."""
    info: dict[str, Any] | None = None
    """The line's other keys."""

    @property
    def answers(self) -> list[str]:
        return [self.answer] if isinstance(self.answer, str) else self.answer or []


class FileTask(vf.Task[FileTaskData, vf.State, FileTaskConfig]):
    @vf.reward
    async def scored(self, trace: vf.Trace) -> dict[str, float]:
        """A task with no answer stays unscored."""
        scorer, reply, answers = self.config.scorer, trace.last_reply, self.data.answers
        return (
            {scorer: any(_SCORERS[scorer](reply, answer) for answer in answers)} if answers else {}
        )


class FileTaskset(vf.Taskset[FileTask, FileTasksetConfig]):
    def load(self) -> Iterator[FileTask]:
        path = Path(self.config.id).expanduser()
        try:
            with path.open(encoding="utf-8-sig") as file:
                for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):
                    if line.strip():
                        yield self._task(line, f"{path}, line {number}")
        except OSError as error:
            raise InputError(f"can't read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None

    def _task(self, line: str, place: str) -> FileTask:
        try:
            data = _task_data(_row(line))
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{place}: {problem['loc'][0]}: {problem['msg']}") from None
        except (ValueError, TypeError) as error:
            raise InputError(f"{place}: {error}") from None
        if self.config.task.scorer == "last-number":
            for answer in data.answers:
                if last_number(answer) is None:
                    raise InputError(f"{place}: the answer {answer!r:.60} holds no number to match")
        return FileTask(data, self.config.task)


def _row(line: str) -> Json:
    if len(line) >= MAX_LINE_CHARS:
        raise ValueError(f"longer than the limit of {MAX_LINE_CHARS >> 20} MB")
    try:
        row = json.loads(line.strip().removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not JSON ({error.msg}, column {error.colno}); each line must hold one whole task"
        ) from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(row, dict):
        raise ValueError('expected an object such as {"prompt": "...", "answer": "..."}')
    return row


def _task_data(row: Json) -> FileTaskData:
    known: Json = {}
    others: Json = {}
    for key, value in row.items():
        name = key.strip().lower()
        if name not in ("prompt", "question", "answer", "system_prompt", "id", "name"):
            others[key] = value
        elif known.setdefault(name, value) != value:
            raise ValueError(f"{name} is given twice, in different letter case")
    question = known.pop("question", None)
    if known.get("prompt") and question:
        others["question"] = question
    known["prompt"] = known.get("prompt") or question
    if not known["prompt"] and {key.strip().lower() for key in row} & {"prompt", "question"}:
        raise ValueError("the prompt is empty")
    if not known["prompt"]:
        raise ValueError(f"no prompt or question; its keys are {', '.join(row) or 'none'}")
    answer = known.get("answer")
    answers = [
        text for item in (answer if isinstance(answer, list) else [answer]) if (text := _text(item))
    ]
    known["answer"] = answers[0] if len(answers) == 1 else answers or None
    for name in ("id", "name"):
        known[name] = _text(known.get(name)) or None
    return FileTaskData(**known, info=others or None)


def _text(value: Any) -> str:
    # Data frames write a missing value as NaN, and 42 as 42.0.
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
