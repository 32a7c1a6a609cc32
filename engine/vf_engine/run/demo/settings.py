"""The demo's settings, under whatever the user adds."""

from vf_engine.jsonio import Json
from vf_engine.run.config.importing import DEMO_TASKSET
from vf_engine.run.config.layers import overlay
from vf_engine.run.demo.endpoint import MODEL, ScriptedEndpoint


def demo_settings(given: Json, *, paced: bool) -> tuple[Json, bool]:
    """Returns the settings, and whether they point at a scripted endpoint, which it starts."""
    settings: Json = {
        "env": {"taskset": {"id": DEMO_TASKSET}, "judge": {"sampling": {"max_tokens": 128}}},
        "select": {"limit": 24},
        "max_concurrent": 12,
        "sampling": {"temperature": 0.8, "top_p": 0.95, "max_tokens": 1024},
    }
    client = given.get("client")
    if isinstance(client, dict) and client.get("base_url"):
        return overlay(settings, given), False
    # Keys that a real server might refuse.
    scripted: Json = {
        "model": MODEL,
        "client": {"base_url": ScriptedEndpoint(paced=paced).url},
        "sampling": {"chat_template_kwargs": {"enable_thinking": True}},
        "env": {
            "judge": {
                "sampling": {"top_p": None, "chat_template_kwargs": {"enable_thinking": False}}
            }
        },
    }
    return overlay(overlay(settings, scripted), given), True


def with_new_endpoint(settings: Json, *, paced: bool) -> Json:
    """Starts a scripted endpoint. That of a saved run ended with its process."""
    return overlay(settings, {"client": {"base_url": ScriptedEndpoint(paced=paced).url}})
