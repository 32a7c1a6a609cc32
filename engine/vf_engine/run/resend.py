"""Sending a recorded request again, with other settings. No run is touched."""

import json
import shlex
from copy import deepcopy
from typing import Any

from pydantic import SecretStr, ValidationError

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_engine.events.records import AgentSpec
from vf_engine.events.sampling import sampling_keys
from vf_engine.jsonio import Json
from vf_engine.llm.client import ModelClient
from vf_engine.llm.dialects import dialect_of
from vf_engine.llm.faults import CallFailure
from vf_engine.redaction.settings import HIDDEN
from vf_engine.run.config.client import ClientConfig
from vf_engine.run.config.endpoints import resolve_endpoint


def _value(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return {"None": None, "True": True, "False": False}.get(text, text)


def settings_line(body: Json) -> str:
    """The model and the sampling, as the `key=value` words that `edited` reads."""
    return " ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in {"model": body.get("model"), **sampling_keys(body)}.items()
    )


def edited(body: Json, line: str) -> Json:
    """A key that is set to null is not sent. Raises InputError."""
    try:
        words = [word.partition("=") for word in shlex.split(line)]
    except ValueError:
        raise InputError("a quote is not closed") from None
    if stray := [key for key, equals, _ in words if not (key and equals)]:
        raise InputError(f"expected key=value, not {stray[0]!r}")
    new = deepcopy(body)
    for key, _, text in words:
        *parents, name = key.lstrip("-").removeprefix("sampling.").replace("-", "_").split(".")
        table = new
        for parent in parents:
            if not isinstance(table := table.setdefault(parent, {}), dict):
                raise InputError(f"{parent} is not a table")
        table[name] = text if key == "model" else _value(text)
        if table[name] is None:
            del table[name]
    if not new.get("model"):
        raise InputError("it needs a model, as in model=NAME")
    return new


class Resend:
    def __init__(self, spec: AgentSpec, body: Json, *, with_keys: bool) -> None:
        """Raises InputError."""
        if (dialect := dialect_of(spec.url)) is None or HIDDEN in spec.url:
            raise InputError("the request's URL is not recorded in full")
        variables = {name: var for name, var in spec.headers.items() if var and with_keys}
        try:
            config = ClientConfig(
                base_url="".join(spec.url.rsplit(dialect.route, 1)),
                api_key_var=spec.key_var if with_keys else None,
                headers_from_env=variables,
            )
        except ValidationError as error:
            raise InputError(f"its client is not valid: {error.errors()[0]['msg']}") from None
        endpoint = resolve_endpoint(config)
        if not (with_keys and spec.key_var):
            endpoint.headers.pop("authorization", None)
        bearer = endpoint.headers.get("authorization")
        key = bearer.get_secret_value().removeprefix("Bearer ") if bearer else None
        for name, value in dialect.key_headers(key).items():
            endpoint.headers[name] = SecretStr(value)
        self._client = ModelClient(endpoint, dialect)
        self._body = jsonio.dumps(body)
        self.reply = dialect.new_reply()
        self.failure: str | None = None
        self.is_done = False

    async def send(self) -> None:
        try:
            await self._client.stream(self._body, self.reply)
            self.reply.finish()
        except CallFailure as failure:
            self.failure = f"{failure.status_code}: {failure}"
            for secret in self._client.endpoint.secrets:
                self.failure = self.failure.replace(secret.get_secret_value(), HIDDEN)
        finally:
            self.is_done = True
            await self._client.close()
