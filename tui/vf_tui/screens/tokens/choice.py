"""The tokenizer that the user named. It serves every run until another is named."""

from dataclasses import dataclass

from vf_engine.read.analysis.tokens.tokenizer import Tokenizer


@dataclass
class TokenizerChoice:
    tokenizer: Tokenizer | None = None


CHOICE = TokenizerChoice()
