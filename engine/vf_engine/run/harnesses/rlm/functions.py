"""The async functions that a kernel has without importing them."""

import keyword
import re
from typing import Any

from pydantic_core import to_jsonable_python

from vf_engine.run.authoring.hooks import tool
from vf_engine.run.authoring.messages import Tool
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.authoring.toolset import Toolset
from vf_engine.run.authoring.trace import AnyTrace
from vf_engine.run.config.env import ToolsetConfig
from vf_engine.run.harnesses.rlm.kernel import HostFunction
from vf_engine.run.harnesses.rlm.monty_kernel import SCRATCH
from vf_engine.run.rollout.toolbox import Toolbox
from vf_engine.run.rollout.tools import ToolFailure

_PYTHON_TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
}


class EditSkill(Toolset):
    TOOL_PREFIX = None

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(ToolsetConfig())
        self._runtime = runtime

    @tool
    def edit(self, path: str, old_str: str, new_str: str) -> str:
        """Replace the one occurrence of old_str in a file of your working folder."""
        folder = self._runtime.folder
        file = (folder / path.removeprefix(f"{SCRATCH}/")).resolve()
        if not file.is_relative_to(folder):
            raise ValueError(f"{path} is outside the working folder")
        if not file.is_file():
            raise ValueError(f"there is no file {path}")
        content, old = file.read_bytes(), old_str.encode()
        if not old or (found := content.count(old)) != 1:
            times = f"{found} times" if old else "everywhere"
            raise ValueError(f"old_str must occur exactly once in {path}, and it occurs {times}")
        file.write_bytes(content.replace(old, new_str.encode()))
        return f"edited {path}"


def python_name(tool_name: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", tool_name)
    return f"{name}_" if keyword.iskeyword(name) else name


def signature(definition: Tool) -> str:
    required = definition.parameters.get("required", ())
    parameters = []
    for name, schema in definition.parameters.get("properties", {}).items():
        schema = schema if isinstance(schema, dict) else {}
        kind = _PYTHON_TYPES.get(str(schema.get("type")))
        default = "" if name in required else f" = {schema.get('default')!r}"
        parameters.append(f"{name}: {kind}{default}" if kind else f"{name}{default}")
    return f"{python_name(definition.name)}({', '.join(parameters)})"


def tool_functions(toolbox: Toolbox, trace: AnyTrace) -> dict[str, HostFunction]:
    def as_function(definition: Tool) -> HostFunction:
        names = list(definition.parameters.get("properties", {}))

        async def call(*args: Any, **kwargs: Any) -> Any:
            positional = dict(zip(names, args, strict=False))
            if (
                len(args) > len(names)
                or positional.keys() & kwargs
                or (names and kwargs.keys() - names)
            ):
                raise TypeError(f"those arguments don't fit {signature(definition)}")
            try:
                result = await toolbox.invoke(trace.state, definition.name, positional | kwargs)
            except ToolFailure as failure:
                raise RuntimeError(str(failure)) from None
            return result if isinstance(result, str) else to_jsonable_python(result, fallback=str)

        return call

    return {python_name(item.name): as_function(item) for item in toolbox.definitions}
