"""What the columns of a task file's row mean."""

import json
from dataclasses import dataclass
from typing import Any

from vf_engine.jsonio import Json
from vf_engine.run.envs.files.rows import Row, typed_cell

_ROLES = ("prompt", "question", "answer", "system_prompt", "id", "name")


def is_missing(value: Any) -> bool:
    # Data frames write a missing value as NaN, which alone differs from itself.
    return value is None or value != value


def as_text(value: Any) -> str:
    if is_missing(value):
        return ""
    # Data frames write 42 as 42.0.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def plain_name(column: str) -> str:
    return column.strip().lower()


def cell(cells: Json, column: str) -> Any:
    """In any letter case. None where it is missing or empty."""
    if column in cells:
        value = cells[column]
    else:
        wanted = plain_name(column)
        value = next((cells[name] for name in cells if plain_name(name) == wanted), None)
    return None if is_missing(value) or value == "" else value


@dataclass(frozen=True)
class Fields:
    """One row, by the part that each column plays."""

    prompt: Any
    answers: list[Any]
    """Alternatives, each with the type that the file gave it."""
    system_prompt: Any
    id: str | None
    name: str | None
    others: Json


class Columns:
    def __init__(self, prompt_column: str | None, answer_column: str | None) -> None:
        self._prompt_column = prompt_column
        # A column that a flag names takes the place of the usual ones.
        displaced = {"prompt": prompt_column, "question": prompt_column, "answer": answer_column}
        self._roles = {role: role for role in _ROLES if not displaced.get(role)}
        if prompt_column:
            self._roles[plain_name(prompt_column)] = "prompt"
        if answer_column:
            self._roles[plain_name(answer_column)] = "answer"

    def fields(self, row: Row) -> Fields:
        """Raises ValueError."""
        known: Json = {}
        others: Json = {}
        for column, value in row.cells.items():
            role = self._roles.get(plain_name(column))
            if role is None:
                others[column] = value
            elif not is_missing(value) and known.setdefault(role, value) != value:
                raise ValueError(f"{role} is given twice, in different letter case")
        if known.get("prompt") and known.get("question"):
            others["question"] = known["question"]
        prompt = known.get("prompt") or known.get("question")
        if not prompt:
            raise ValueError(self._why_no_prompt(row))
        if row.is_text:
            known |= {
                role: typed_cell(known[role].strip()) for role in ("answer", "id") if role in known
            }
        answer = known.get("answer")
        answers = answer if isinstance(answer, list) else [answer]
        return Fields(
            prompt=[*map(_without_nulls, prompt)] if isinstance(prompt, list) else prompt,
            answers=[item for item in answers if as_text(item)],
            system_prompt=known.get("system_prompt"),
            id=as_text(known.get("id")) or None,
            name=as_text(known.get("name")) or None,
            others=others,
        )

    def _why_no_prompt(self, row: Row) -> str:
        if any(self._roles.get(plain_name(name)) in ("prompt", "question") for name in row.cells):
            return "the prompt is empty"
        return (
            f"no column named {self._prompt_column or 'prompt or question'}; its columns are "
            f"{', '.join(row.cells) or 'none':.500}. "
            "Name the right ones with --prompt-column and --answer-column"
        )


def _without_nulls(message: Any) -> Any:
    """Parquet and dataset libraries give each message, and each part, the keys of all of them."""
    if not isinstance(message, dict):
        return message
    kept = {key: value for key, value in message.items() if not is_missing(value)}
    if isinstance(kept.get("content"), list):
        kept["content"] = [*map(_without_nulls, kept["content"])]
    return kept
