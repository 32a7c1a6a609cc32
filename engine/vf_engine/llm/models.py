"""What an endpoint's list of models says of them."""

from importlib import import_module

import anyio.to_thread
import httpx

from vf_engine.coerce import as_dict, as_dicts
from vf_engine.jsonio import Json
from vf_engine.llm.endpoint import Endpoint
from vf_engine.llm.transport import proxy_for

_WINDOW_FIELDS = (
    "max_model_len",
    "context_length",
    "context_window",
    "max_context_length",
    "max_input_tokens",
    "n_ctx",
)
_LISTING_SECONDS = 10


class ModelList:
    """It is asked for once, when it is first needed."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._cards: list[Json] | None = None
        self._asking = anyio.Lock()

    async def context_window(self, model: str) -> int | None:
        async with self._asking:
            if self._cards is None:
                self._cards = await self._ask()
        # llama.cpp and SGLang serve their one model under any name.
        is_only_model = len(self._cards) == 1
        card = next((c for c in self._cards if is_only_model or c.get("id") == model), {})
        fields = as_dict(card.get("meta")) | card
        sizes = (fields.get(name) for name in _WINDOW_FIELDS)
        return next((size for size in sizes if type(size) is int and size > 0), None)

    async def _ask(self) -> list[Json]:
        """Empty if the server has no such list."""
        # The SDK is slow to import, so most runs never do, and no episode waits while one does.
        await anyio.to_thread.run_sync(import_module, "openai")
        import openai

        url = httpx.URL(self._endpoint.url(""))
        proxy = proxy_for(url)
        http = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=False,
            proxy=proxy,
            verify=httpx.create_ssl_context() if url.scheme == "https" else True,
        )
        async with openai.AsyncOpenAI(
            base_url=str(url.copy_with(query=None)),
            default_query=dict(url.params),
            api_key="unused",
            timeout=_LISTING_SECONDS,
            max_retries=1,
            http_client=http,
        ) as client:
            # The SDK adds headers from OpenAI's own variables, which are for no other host.
            own = {name.lower(): value for name, value in self._endpoint.plain_headers().items()}
            headers: dict[str, str | openai.Omit] = {
                name: own.pop(name.lower(), openai.Omit())
                for name in {*client.default_headers, "Authorization"}
            }
            try:
                response = await client.models.with_raw_response.list(extra_headers=headers | own)
                return as_dicts(as_dict(response.http_response.json()).get("data"))
            except (openai.APIError, ValueError):
                return []
