"""A call's tokens, as JSON."""

from vf_engine.events.types import CallFinished
from vf_engine.jsonio import Json
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.tokens.sequences import sequences_of
from vf_engine.read.analysis.tokens.tokenizer import Tokenizer
from vf_engine.read.reader import RunReader
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.rows import Row
from vf_engine.read.store.tokens import Token

_IF_SAVED = ("advantage", "entropy", "trainer_logprob")


def load_tokens(
    reader: RunReader,
    row: Row,
    detail: EpisodeDetail,
    tokenizer: Tokenizer | None,
    *,
    annotated: bool,
) -> None:
    """Into `detail.sampled_tokens`, for its report."""
    for sequence in finish(sequences_of(reader, row, detail, tokenizer, annotated=annotated)):
        for passage in sequence.passages:
            if passage.is_reply and passage.message is not None:
                sampled = [token for token in passage.tokens if token.in_loss is not False]
                detail.sampled_tokens[passage.message] = sampled


def tokens_report(detail: EpisodeDetail, end: CallFinished | None) -> list[Json] | None:
    if end is None or end.reply is None:
        return None
    return [*map(_token, detail.sampled_tokens.get(end.reply, ()))] or None


def _token(token: Token) -> Json:
    report: Json = {"id": token.id, "text": token.text, "logprob": token.logprob}
    if token.alternatives:
        report["alternatives"] = [
            {"id": each.id, "text": each.text, "logprob": each.logprob}
            for each in token.alternatives
        ]
    return report | {name: v for name in _IF_SAVED if (v := getattr(token, name)) is not None}
