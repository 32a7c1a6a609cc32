"""A request's body, built the same way when it is sent and when it is shown."""

from collections.abc import Sequence

from vf_engine.jsonio import Json


def request_body(settings: Json, messages: Sequence[object]) -> Json:
    return {"model": settings["model"], "messages": messages, **settings}
