"""A request's message list, written against the previous one so that a trace grows linearly."""

from vf_engine.events.types import Splice


def splice(previous: list[int], current: list[int]) -> Splice:
    kept = len(previous)
    if kept and current[:kept] == previous:
        return [(0, kept), *current[kept:]]
    position = {number: index for index, number in enumerate(previous)}
    parts: Splice = []
    for number in current:
        index = position.get(number)
        if index is None:
            parts.append(number)
        elif parts and isinstance(last := parts[-1], tuple) and last[1] == index:
            parts[-1] = (last[0], index + 1)
        else:
            parts.append((index, index + 1))
    return parts


def unsplice(previous: list[int], parts: Splice) -> list[int]:
    current: list[int] = []
    for part in parts:
        if isinstance(part, int):
            current.append(part)
        else:
            current += previous[part[0] : part[1]]
    return current
