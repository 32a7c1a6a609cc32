"""The token arrays of a saved v1 episode, and those that a trainer's annotations add to it."""

from collections.abc import Iterator
from typing import Any

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_list, as_text
from vf_engine.events.messages import text_of
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.formats.verifiers_v1.calls import NUMBERS_PER_TRACE, parent_of
from vf_engine.read.formats.verifiers_v1.records import agent_name, traces_of
from vf_engine.read.store.tokens import Passage, Token, TokenSequence

_ARRAYS = {
    "logprobs": "logprob",
    "advantages": "advantage",
    "entropies": "entropy",
    "trainer_logprobs": "trainer_logprob",
}


def traces_with_tokens(record: Json) -> list[str]:
    """Their ids."""
    return [
        as_text(trace.get("id"))
        for trace in traces_of(record)
        if any(node.get("token_ids") for node in as_dicts(trace.get("nodes")))
    ]


def token_sequences(record: Json, annotations: list[Json]) -> Iterator[TokenSequence]:
    """One for each branch, as a trainer makes its samples."""
    for index, trace in enumerate(traces_of(record)):
        nodes = as_dicts(trace.get("nodes"))
        problems: list[str] = []
        passages = [
            _passage(node, index * NUMBERS_PER_TRACE + at, problems)
            for at, node in enumerate(nodes)
        ]
        branches = [[passages[at] for at in path] for path in _paths(nodes)]
        for annotation in annotations:
            if annotation.get("trace_id") == trace.get("id"):
                _annotate(branches, annotation, problems)
        for number, branch in enumerate(branches, 1):
            if any(passage.tokens for passage in branch):
                which = f", branch {number} of {len(branches)}" if branches[1:] else ""
                problem = next(iter(problems), None)
                yield TokenSequence(agent_name(trace) + which, branch, True, problem)


def _paths(nodes: list[Json]) -> Iterator[list[int]]:
    """From the root to each leaf, in the order of the leaves, which annotations go by."""
    parents = [parent_of(nodes, at) for at in range(len(nodes))]
    for leaf in sorted(set(range(len(nodes))).difference(parents)):
        path = [leaf]
        while (parent := parents[path[-1]]) is not None:
            path.append(parent)
        yield path[::-1]


def _passage(node: Json, number: int, problems: list[str]) -> Passage:
    """A node's own arrays have a value for each token that its mask marks, and no other."""
    tokens = [Token(as_int(id)) for id in as_list(node.get("token_ids"))]
    if len(mask := as_list(node.get("mask"))) == len(tokens):
        for token, is_marked in zip(tokens, mask, strict=True):
            token.in_loss = bool(is_marked)
    sampled = [token for token in tokens if token.in_loss]
    for array, figure in _ARRAYS.items():
        if len(values := as_list(node.get(array))) == len(sampled):
            for token, value in zip(sampled, values, strict=True):
                setattr(token, figure, as_float(value))
        elif values:
            problems.append(f"{len(values):,} {array} for {len(sampled):,} tokens are left out")
    message = chat_message(node.get("message"))
    return Passage(message["role"], text_of(message), tokens, number, bool(node.get("sampled")))


def _annotate(branches: list[list[Passage]], annotation: Json, problems: list[str]) -> None:
    """An annotation's arrays have a value for every token of a branch, as far as they go."""

    def tokens_of(index: Any) -> list[Token]:
        is_known = type(index) is int and 0 <= index < len(branches)
        return [token for each in branches[index] for token in each.tokens] if is_known else []

    info = as_dict(annotation.get("info"))
    for index in as_list(info.get("advantage_branches")):
        for token in tokens_of(index):
            token.advantage = as_float(info.get("advantage")) if token.in_loss else None
    for branch in as_dicts(annotation.get("branches")):
        tokens = tokens_of(branch.get("index"))
        for array, figure in _ARRAYS.items():
            values = branch.get(array) or []
            if type(values) is not list:
                problems.append(f"its {array} are in a form that can't be read")
            elif len(values) > len(tokens):
                problems.append(f"{len(values):,} {array} for {len(tokens):,} tokens are left out")
            else:
                for token, value in zip(tokens, values, strict=False):
                    if token.in_loss and value is not None:
                        setattr(token, figure, as_float(value))
