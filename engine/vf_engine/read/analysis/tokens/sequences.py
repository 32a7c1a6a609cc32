"""Finding an episode's tokens, in its saved arrays or in its calls' logprobs."""

from collections.abc import Iterator

from vf_engine import jsonio
from vf_engine.events.logprobs import Alternative, unpack
from vf_engine.events.types import CallFinished
from vf_engine.jsonio import Json
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.tokens.tokenizer import Tokenizer
from vf_engine.read.formats.verifiers_v1.tokens import token_sequences, traces_with_tokens
from vf_engine.read.reader import RunReader
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import Thread
from vf_engine.read.store.rows import Row
from vf_engine.read.store.tokens import Passage, Token, TokenSequence

_TOKENS_A_STEP = 2000


def sequences_of(
    reader: RunReader,
    row: Row,
    detail: EpisodeDetail,
    tokenizer: Tokenizer | None,
    *,
    annotated: bool = True,
) -> Steps[list[TokenSequence]]:
    """Those that have any tokens. `annotated` costs a pass over the trainer's indexes."""
    sequences = yield from _saved_sequences(reader, row, annotated)
    threads = (thread for trace in detail.traces.values() for thread in trace.threads.values())
    for thread in [each for each in threads if _has_logprobs(each)]:
        passages = []
        for passage in _passages(reader, detail, thread):
            passages.append(passage)
            yield
        if any(passage.tokens for passage in passages):
            title = thread.label + (", abandoned" if thread.trace.is_abandoned else "")
            sequences.append(TokenSequence(title, passages, is_whole=False))
    if tokenizer:
        for sequence in sequences:
            yield from _spell(sequence, tokenizer, reader)
    return sequences


def _has_logprobs(thread: Thread) -> bool:
    return any(call.end and call.end.logprobs for each in thread.requests for call in each.calls)


def _saved_sequences(reader: RunReader, row: Row, annotated: bool) -> Steps[list[TokenSequence]]:
    if reader.store.capabilities.records_status:
        # Our own journal has logprobs in its calls, and no arrays.
        return []
    record = reader.raw(row)
    if not isinstance(record, dict) or not (trace_ids := traces_with_tokens(record)):
        return []
    annotations: list[Json] = []
    if annotated:
        yield from reader.trainer.read_annotations(trace_ids, annotations)
    return list(token_sequences(record, annotations))


def _call_tokens(reader: RunReader, end: CallFinished) -> list[Token]:
    sampled = unpack(packed) if end.logprobs and (packed := reader.logprobs(end.logprobs)) else []
    return [Token(each.id, each.text, each.logprob, each.alternatives) for each in sampled]


def _passages(reader: RunReader, detail: EpisodeDetail, thread: Thread) -> Iterator[Passage]:
    seen: set[int] = set()
    for request in list(thread.requests):
        ends = {call.end.reply: call.end for call in request.calls if call.end}
        for number in (*request.inputs, *request.outputs):
            if number not in seen:
                seen.add(number)
                message, end = detail.messages[number], ends.get(number)
                tokens = _call_tokens(reader, end) if end else []
                yield Passage(message.role, message.text, tokens, number, is_reply=bool(end))


def _spell(sequence: TokenSequence, tokenizer: Tokenizer, reader: RunReader) -> Steps[None]:
    """Give text to the tokens that have only an id, and say if it isn't what was said."""
    tokens = sequence.tokens
    unspelled = [token for token in tokens if token.text is None]
    texts = []
    for text in tokenizer.spell([token.id for token in tokens]):
        texts.append(text)
        if not len(texts) % _TOKENS_A_STEP:
            yield
    if reader.redactor.is_in(jsonio.dumps("".join(filter(None, texts)))):
        sequence.problem = "its tokens spell a secret, so they are shown by position"
        return
    for token, text in zip(tokens, texts, strict=True):
        token.text = text if token.text is None else token.text
    for token in tokens:
        if any(each.text is None for each in token.alternatives):
            token.alternatives = tuple(_spelled(each, tokenizer) for each in token.alternatives)
            yield
    if unspelled and not all(map(_says_its_message, sequence.passages)):
        sequence.problem = f"{tokenizer.name} may be the wrong tokenizer: a reply reads otherwise"


def _spelled(alternative: Alternative, tokenizer: Tokenizer) -> Alternative:
    text = alternative.text or next(tokenizer.spell([alternative.id]))
    return Alternative(text, alternative.logprob, alternative.id)


def _says_its_message(passage: Passage) -> bool:
    """A template may change spacing, and adds tokens of its own."""
    if not (passage.is_reply and passage.tokens):
        return True
    spelled = "".join(token.text or "" for token in passage.tokens)
    return "".join(passage.text.split()) in "".join(spelled.split())
