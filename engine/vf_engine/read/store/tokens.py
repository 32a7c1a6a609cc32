"""An episode's tokens, with whatever was saved of each."""

from dataclasses import dataclass, field

from msgspec import Struct

from vf_engine.events.logprobs import Alternative


class Token(Struct, gc=False):
    id: int | None = None
    text: str | None = None
    """None where only its id was saved. Empty where it is the start of a character."""
    logprob: float | None = None
    alternatives: tuple[Alternative, ...] = ()
    in_loss: bool | None = None
    advantage: float | None = None
    entropy: float | None = None
    trainer_logprob: float | None = None

    @property
    def gap(self) -> float | None:
        """The trainer's logprob less the sampler's."""
        if self.logprob is None or self.trainer_logprob is None:
            return None
        return self.trainer_logprob - self.logprob


@dataclass(eq=False)
class Passage:
    """One message."""

    role: str
    text: str
    tokens: list[Token] = field(default_factory=list)
    message: int | None = None
    """Its number among the episode's events."""
    is_reply: bool = False


@dataclass(eq=False)
class TokenSequence:
    title: str
    passages: list[Passage]
    is_whole: bool
    """It has every token that the trainer saw. Otherwise, only those of its replies."""
    problem: str | None = None

    @property
    def tokens(self) -> list[Token]:
        return [token for passage in self.passages for token in passage.tokens]
