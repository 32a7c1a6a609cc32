"""Tools that return every kind of value. It runs on either engine, by its import."""

from mcp import types
from mcp.server.mcpserver import Audio, Image

import vf_engine as vf

__all__ = ["Returns"]

IMAGE = types.ImageContent(type="image", data="cG5n", mime_type="image/png")
TEXT = types.TextContent(type="text", text="a caption")
FILE = types.TextResourceContents(uri="file:///a.txt", text="a file")
VALUES = {
    "image": IMAGE,
    "helper": Image(data=b"jpeg", format="jpeg"),
    "mixed": ["before", [IMAGE, None], {"after": 1}],
    "result": types.CallToolResult(content=[TEXT, IMAGE]),
    "failed": types.CallToolResult(content=[TEXT], is_error=True),
    "empty result": types.CallToolResult(content=[]),
    "text": TEXT,
    "audio": Audio(data=b"wav", format="wav"),
    "link": types.ResourceLink(type="resource_link", name="a", uri="file:///a.txt"),
    "resource": types.EmbeddedResource(type="resource", resource=FILE),
    "none": None,
    "empty": [],
    "blank": "",
    "nested": [[1, 2], (3, 4)],
    "holes": [1, None, 3],
    "table": {"rows": [[1, None], ["é"]]},
    "bytes": b"raw",
}


class Tools(vf.Toolset[vf.ToolsetConfig]):
    TOOL_PREFIX = None

    @vf.tool
    def give(self, kind: str):
        """A value of some kind."""
        return VALUES[kind]

    @vf.tool
    def plain(self, text: str) -> str:
        """Repeat a text."""
        return repr(text)

    @vf.tool
    def optional(self, text: str | None = None) -> str:
        """Repeat an optional text."""
        return repr(text)


class Job(vf.Task[vf.TaskData]):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]


class Returns(vf.Taskset[Job]):
    def load(self):
        yield Job(vf.TaskData(prompt="go"), self.config.task)


if __name__ == "__main__":
    Tools.run()
