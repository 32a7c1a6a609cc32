"""A file of tasks as a taskset, scored by a built-in scorer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import ValidationError, field_validator

from vf_engine.errors import InputError
from vf_engine.events.reasoning import answer_in
from vf_engine.run.authoring.hooks import reward
from vf_engine.run.authoring.state import State
from vf_engine.run.authoring.task import Task
from vf_engine.run.authoring.task_data import TaskData
from vf_engine.run.authoring.taskset import Taskset
from vf_engine.run.authoring.trace import AnyTrace
from vf_engine.run.config.env import TaskConfig, TasksetConfig
from vf_engine.run.envs.files.columns import Columns, Fields, as_text
from vf_engine.run.envs.files.rows import Row, read_rows
from vf_engine.run.envs.scorers.choice import chosen_letter
from vf_engine.run.envs.scorers.choices import AnswerFormat, Choices, answer_formats, read_choices
from vf_engine.run.envs.scorers.exact import is_exactly
from vf_engine.run.envs.scorers.finding import expected_expression, final_expression, last_number
from vf_engine.run.envs.scorers.values import NotCompared, have_same_value

__all__ = ["FileTaskset"]

_AMBIGUOUS_NUMBER = re.compile(r"[-−]?[\d.\s]+,(\d{1,2}|\d{4,})|\([\d.,]+\)|[\d.,]+-")
"""With a decimal comma, or negative as accountants write it: `3,5`, `(4)`, `4-`."""


class FileTaskConfig(TaskConfig):
    scorer: Literal["exact", "contains", "last-number", "math", "choice", "none"] = "exact"

    @field_validator("scorer", mode="before")
    @classmethod
    def _any_spelling(cls, name: Any) -> Any:
        return re.sub("[_ ]", "-", str(name).lower())


class FileTasksetConfig(TasksetConfig):
    task: FileTaskConfig = FileTaskConfig()
    prompt_column: str | None = None
    """Unset, it is `prompt` or `question`."""
    answer_column: str | None = None
    choices_column: str | None = None
    """Unset, it is `choices` or `options`, or the columns `A`, `B` and so on."""
    answer_format: AnswerFormat | None = None
    """How answers name a choice. Unset, it is whichever fits them all."""


class FileTaskData(TaskData):
    answer: str | list[str] | None = None
    """A list holds alternatives."""
    info: dict[str, Any] | None = None
    """The row's other columns."""


class FileTask(Task[FileTaskData, State, FileTaskConfig]):
    # These are no part of `data`, which is the task's identity across runs and formats.
    answers: Sequence[Any] = ()
    """With the types that the file gave them."""
    choices: Sequence[str] = ()

    @reward
    async def scored(self, trace: AnyTrace) -> dict[str, float]:
        """A task with no answer stays unscored."""
        scorer = self.config.scorer
        if scorer == "none" or not self.answers:
            return {}
        reply = answer_in(trace.last_reply)
        for answer in self.answers:
            try:
                if await self._is_right(reply, answer):
                    return {scorer: 1}
            except NotCompared as reason:
                # Leaving it unscored would let a reply such as 9^9^9^9 lift the run's mean.
                trace.info["not_compared"] = str(reason)
        return {scorer: 0}

    async def _is_right(self, reply: str, answer: Any) -> bool:
        text = as_text(answer)
        match self.config.scorer:
            case "exact":
                return is_exactly(reply, answer)
            case "contains":
                return text.casefold() in reply.casefold()
            case "choice":
                return chosen_letter(reply, self.choices) == text
            case "last-number":
                given, expected = last_number(reply), last_number(text)
            case _:
                given, expected = final_expression(reply), expected_expression(text)
        return bool(given and expected and await have_same_value(given, expected))


class FileTaskset(Taskset[FileTask, FileTasksetConfig]):
    def load(self) -> Iterator[FileTask]:
        formats = self._answer_formats() if self.config.task.scorer == "choice" else ()
        for row, fields in self.rows():
            with _blaming(row.place):
                task = self._task(row, fields, formats)
            yield task

    def rows(self) -> Iterator[tuple[Row, Fields]]:
        columns = Columns(self.config.prompt_column, self.config.answer_column)
        for row in read_rows(self.config.id):
            with _blaming(row.place):
                fields = columns.fields(row)
            yield row, fields

    def _answer_formats(self) -> tuple[AnswerFormat, ...]:
        """From the whole file, since a few rows can't show that it counts its choices from 1."""
        if self.config.answer_format:
            return (self.config.answer_format,)
        answers: list[tuple[str, Choices, Any]] = []
        for row, fields in self.rows():
            with _blaming(row.place):
                choices = read_choices(row.cells, self.config.choices_column)
            answers += [(row.place, choices, answer) for answer in fields.answers]
        formats = answer_formats((choices, answer) for _, choices, answer in answers)
        for place, choices, answer in answers:
            with _blaming(place):
                choices.letter(answer, formats)
        return formats

    def _task(self, row: Row, fields: Fields, formats: tuple[AnswerFormat, ...]) -> FileTask:
        prompt, answers, choices = fields.prompt, fields.answers, None
        if self.config.task.scorer == "choice":
            choices = read_choices(row.cells, self.config.choices_column)
            prompt = choices.shown_after(prompt)
            answers = [choices.letter(answer, formats) for answer in answers]
        texts = [*map(as_text, answers)]
        if self.config.task.scorer == "last-number":
            _require_numbers(texts)
        data = FileTaskData(
            prompt=prompt,
            answer=texts[0] if len(texts) == 1 else texts or None,
            system_prompt=fields.system_prompt,
            id=fields.id,
            name=fields.name,
            info=fields.others or None,
        )
        task = FileTask(data, self.config.task)
        task.answers, task.choices = answers, choices.texts if choices else ()
        return task


def _require_numbers(answers: list[str]) -> None:
    for answer in answers:
        if answer.isdecimal():
            continue
        if last_number(answer) is None:
            raise ValueError(f"the answer {answer!r:.60} holds no number to match")
        if _AMBIGUOUS_NUMBER.fullmatch(answer):
            raise ValueError(f"the answer {answer!r:.60} is ambiguous; write it as in 3.5 or -4")


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{place}: {problem['loc'][0]}: {problem['msg']}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{place}: {error}") from None
