"""Checking, before any call, that a file of tasks holds what its scorer and its judge need."""

import re
from itertools import islice

from vf_engine.errors import InputError
from vf_engine.run.config.env import EnvConfig
from vf_engine.run.envs.files.columns import cell, plain_name
from vf_engine.run.envs.judge import JudgeEnvConfig
from vf_engine.run.envs.scorers.choices import read_choices
from vf_engine.run.envs.task_file import FileTaskset, FileTasksetConfig

_ENVS_WITH_NO_REWARD = ("", "single-agent", "best-of-n", "user-sim")
_LIKE_AN_ANSWER = re.compile(
    "answer|target|label|gold|solution|reference|expected|truth|correct|ideal|output|completion"
    "|response|result",
    re.IGNORECASE,
)


def settle_scoring(env: EnvConfig) -> None:
    """Raises InputError. Where there is rightly nothing to score, the scorer becomes `none`."""
    assert isinstance(env.taskset, FileTasksetConfig)
    taskset = FileTaskset(env.taskset)
    if isinstance(env, JudgeEnvConfig) and env.reference_field != "answer":
        _require_column(taskset, env.reference_field)
    task = env.taskset.task
    if task.scorer == "none":
        return
    is_scored_otherwise = bool(task.rewards) or env.id.replace("_", "-") not in _ENVS_WITH_NO_REWARD
    was_asked_for = "scorer" in task.model_fields_set
    if not was_asked_for and not is_scored_otherwise:
        _refuse_hidden_choices(taskset)

    columns: dict[str, None] = {}
    for row, fields in taskset.rows():
        if fields.answers:
            return
        columns |= dict.fromkeys(row.cells)
    if not columns:
        return
    others = (name for name in columns if plain_name(name) != "answer")
    may_be_misnamed = not is_scored_otherwise and any(map(_LIKE_AN_ANSWER.search, others))
    if was_asked_for or env.taskset.answer_column or may_be_misnamed:
        raise InputError(
            f"the {task.scorer} scorer has nothing to score: no row of {env.taskset.id} has a "
            f"value under {env.taskset.answer_column or 'answer'}. Its columns are "
            f"{', '.join(columns):.500}. Name the answers with --answer-column, or run unscored "
            "with --scorer none"
        )
    env.taskset.task = task.model_copy(update={"scorer": "none"})


def _require_column(taskset: FileTaskset, column: str) -> None:
    columns: dict[str, None] = {}
    for row, _ in taskset.rows():
        if cell(row.cells, column) is not None:
            return
        columns |= dict.fromkeys(row.cells)
    raise InputError(
        f"--env.reference-field: no row of {taskset.config.id} has a value under {column}. "
        f"Its columns are {', '.join(columns) or 'none':.500}"
    )


def _refuse_hidden_choices(taskset: FileTaskset) -> None:
    """The default scorer would mark a model on choices that it never saw."""
    for row, fields in islice(taskset.rows(), 1):
        try:
            choices = read_choices(row.cells, taskset.config.choices_column)
        except ValueError:
            return
        if not all(text in str(fields.prompt) for text in choices.texts):
            raise InputError(
                f"{row.place} has choices that its prompt doesn't show. Show and score them with "
                "--scorer choice, or leave them out with --scorer exact"
            )
