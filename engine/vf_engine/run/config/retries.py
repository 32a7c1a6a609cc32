"""When a failed agent or episode is run again."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, field_validator

from vf_engine.events.records import Error
from vf_engine.run.config.base import BaseConfig

StatusCode = Annotated[int, Field(ge=100, le=599)] | Literal["1xx", "2xx", "3xx", "4xx", "5xx"]


class RetryRule(BaseConfig):
    """Matches an error that meets every field that is given."""

    type: str | None = None
    status_code: list[StatusCode] | None = None
    message: str | None = None
    """A regex, searched for in the error's message."""
    max_retries: NonNegativeInt
    """This rule's own budget; 0 forbids retrying what it matches."""

    @field_validator("status_code", mode="before")
    @classmethod
    def _one_or_many(cls, codes: Any) -> Any:
        return [codes] if isinstance(codes, int | str) else codes

    @field_validator("message")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regex: {error}") from None
        return pattern

    def matches(self, error: Error) -> bool:
        status = error.status_code
        return (
            self.type in (None, error.type)
            and (
                self.status_code is None
                or (
                    status is not None
                    and bool({status, f"{status // 100}xx"} & {*self.status_code})
                )
            )
            and (self.message is None or re.search(self.message, error.message) is not None)
        )

    def __str__(self) -> str:
        codes = self.status_code and "/".join(map(str, self.status_code))
        terms = [self.type, codes and f"status {codes}", self.message and f"/{self.message}/"]
        return ", ".join(term for term in terms if term) or "any error"


class RetryConfig(BaseConfig):
    max_retries: NonNegativeInt = 0
    """The budget for errors that no rule matches."""
    rules: list[RetryRule] = []
    """In order: an error belongs to the first rule that matches it."""
