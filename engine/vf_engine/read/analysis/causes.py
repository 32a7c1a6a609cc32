"""An error as one line that leads with its cause.

Each program that passes an error on wraps it: in its own type, in a `repr`, in a JSON body or in
a traceback. A row keeps only the start of the result, so nothing here needs a closing quote.
"""

import re
from functools import lru_cache

from vf_engine.events.records import Error

_READ_CHARS = 8000
"""Of each end of an error. A cause is at one or the other."""
_LINE_CHARS = 400
_MOST_WRAPPERS = 12
_BOUNDARIES = {
    f"{name}Error"
    for name in ("", "Provider", "Model", "Harness", "Toolset", "Sandbox", "Task", "Env")
}
"""Types that say where something failed, and not what went wrong."""

_TYPE = r"(?:\w{1,40}\.){0,6}(?:[A-Z]\w{0,60})?(?:Error|Exception|Exit|Timeout|Expired|Failed)"
_HEAD = re.compile(r"([\w.]+)(?: (\d{3}))?: (.*)", re.DOTALL)
_RAISED = re.compile(rf"^[ |]*({_TYPE})(?:: (.*))?$", re.MULTILINE)
_BLAMED = re.compile(rf"(?:([^\n{{]{{1,160}}?): )??({_TYPE}): (.*)", re.DOTALL)
_REPR = re.compile(rf"(?:{_TYPE}\(\) -> )*({_TYPE})\((.*)", re.DOTALL)
_PREAMBLE = re.compile(
    r"(?:Error code: \d{3} - |upstream \d{3}: |the endpoint reported an error in its reply: "
    r"|Provider returned error(?: \(\w+\))?: )(.+)",
    re.DOTALL,
)
_BODY_KEYS = [
    re.compile(rf"""["']{key}["']: ?(?=["'])""") for key in ("raw", "message", "detail", "error")
]
"""The most telling first. OpenRouter keeps the provider's own words under `raw`."""
_PAGE_TITLE = re.compile(r"<title>([^<]+)", re.IGNORECASE)
_COMMAND = re.compile(r"Command ['\"\[].*['\"\]] (?=timed out|returned non-zero|died)", re.DOTALL)
_STRING = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\])*)(\1?)""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": " ", "r": " "}


def error_line(error: Error | str) -> str:
    """As in "the prompt is too long (ProviderError 400)". Give it the whole error if you can."""
    text = str(error)
    if len(text) > 2 * _READ_CHARS:
        text = f"{text[:_READ_CHARS]}…{text[-_READ_CHARS:]}"
    return _line(text)


@lru_cache(maxsize=512)
def _line(text: str) -> str:
    head = _HEAD.fullmatch(text)
    outer, status, said = head.groups() if head else ("", None, text)
    inner, place = "", ""
    for _ in range(_MOST_WRAPPERS):
        if '\n  File "' in said and (raised := _RAISED.search(said)):
            place = place or (said.partition(": ")[0] if ": " in said.partition("\n")[0] else "")
            # The first is the root of a chain, and later ones may come from cleaning up.
            inner, said = raised[1], raised[2] or ""
        elif match := _REPR.fullmatch(said):
            inner, said = match[1], _argument(match[2])
        elif (outer in _BOUNDARIES and not inner) and (match := _BLAMED.fullmatch(said)):
            place, inner, said = match[1] or "", match[2], match[3]
        elif match := _PREAMBLE.fullmatch(said):
            said = match[1]
        elif words := _words_of_body(said, is_from_a_server=bool(status)):
            said = words
        else:
            break
    said = _COMMAND.sub("a command ", said, count=1) if said.startswith("Command ") else said
    if not said.strip():
        cause = inner or f"{outer} {status or ''}"
    elif status or not (inner or outer not in _BOUNDARIES):
        cause = said
    else:
        cause = ": ".join(filter(None, (inner or outer, said)))
    cause = " ".join(cause.split())
    if len(cause) > _LINE_CHARS:
        cause = f"{cause[: _LINE_CHARS - 1]}…"
    wrapper = f"{outer} {status}" if status else outer
    if cause.startswith(wrapper) or wrapper == "Error":
        wrapper = ""
    where = ", ".join(filter(None, (wrapper, " ".join(place.split()))))
    return f"{cause} ({where})" if where else cause


def _argument(arguments: str) -> str:
    """Of a `repr`, from just inside its bracket."""
    return _unquoted(arguments) if arguments[:1] in "'\"" else arguments.removesuffix(")")


def _words_of_body(text: str, *, is_from_a_server: bool) -> str | None:
    """The message in a JSON body, a printed dict or a web page."""
    if text.lstrip().startswith("<") and (title := _PAGE_TITLE.search(text)):
        return title[1]
    if text.startswith(("{", "[{")) or (is_from_a_server and ": {" in text[:80]):
        for key in _BODY_KEYS:
            if (found := key.search(text)) and (words := _unquoted(text[found.end() :])):
                return words
    return None


def _unquoted(text: str) -> str:
    """The string literal that `text` starts with, less one level of escapes."""
    literal = _STRING.match(text)
    return _ESCAPE.sub(_unescaped, literal[2]) if literal else ""


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)
