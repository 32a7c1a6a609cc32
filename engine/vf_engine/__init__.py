"""The authoring API: `import vf_engine as vf`.

Names load on first use, so that a viewer can read events without importing the engine.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vf_engine.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        # `from vf_engine import jsonio` asks here before it tries the submodule.
        if name != "__all__" and (name.startswith("_") or find_spec(f"vf_engine.{name}")):
            raise AttributeError(name)
        api = import_module("vf_engine.api")
        if not hasattr(api, name):
            raise AttributeError(
                f"vf_engine has no {name!r}; if verifiers does, run the env on verifiers itself, "
                "by changing its import to `import verifiers.v1 as vf`"
            )
        value = globals()[name] = getattr(api, name)
        return value

    def __dir__() -> list[str]:
        special = [name for name in globals() if name.startswith("__") and name != "__all__"]
        return [*special, *import_module("vf_engine.api").__all__]
