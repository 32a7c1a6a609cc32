"""Rewriting numbers as plain LaTeX, in the spellings that math-verify misreads or skips."""

import re
import unicodedata
from collections.abc import Callable

_CHARACTERS = str.maketrans(
    {
        **dict.fromkeys("−‐‑‒–﹣－", "-"),
        **dict.fromkeys("\u00a0\u2007\u2009\u202f", " "),
        **dict(zip("０１２３４５６７８９．％⁄", "0123456789.%/", strict=True)),
        **dict.fromkeys("€£¥₹"),
        "×": r"\times ",
        "π": r"\pi ",
    }
)


def _fraction(found: re.Match[str]) -> str:
    top, bottom = unicodedata.normalize("NFKC", found[0][-1]).split("⁄")
    return rf"\frac{{{top}}}{{{bottom}}}"


def _power(found: re.Match[str]) -> str:
    exponent = unicodedata.normalize("NFKC", found[0]).replace("−", "-")
    return f"^{{{exponent}}}"


_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\\(?:boxed |fbox ?)\{", r"\\boxed{"),
    (r"\\[dt]frac", r"\\frac"),
    (r"\\frac ?(\d|\\pi) ?(\d)", r"\\frac{\1}{\2}"),
    (r"(?<=[a-z\d)])\*\*(?=\d)", "^"),
    (r"—(?=\d)", "-"),
    (r"—", " "),
    (r"(?:√|\\sqrt ?)(\d+)", r"\\sqrt{\1}"),
    (r"(?:(?<=\d) )?[¼-¾⅐-⅞]", _fraction),
    (r"⁻?[⁰¹²³⁴-⁹]+", _power),
    # Dropped: escaped dollar signs, negative spaces and bold type.
    (r"\\[$!]|(?<!\w)\*\*|\*\*(?!\w)", ""),
    (r"(?<!\\)\\[,;: ]|~", " "),
    # Thousands: 7{,}400 and 12 000.
    (r"\{,\}(?=\d{3}(?!\d))", ","),
    (r"(?<=\d)\{,\}(?=\d)", "."),
    (r"(?<![\d.,^/])[1-9]\d{0,2}(?: \d{3})+(?![\d/])", lambda found: found[0].replace(" ", "")),
    # A mixed number: 2 1/2.
    (r"(?<=\d) (\d{1,3})/(\d{1,3})(?![\d/])", r"\\frac{\1}{\2}"),
    # A sign that stands apart from its number: -$5, "is - 5", "negative 5", -\boxed{5}.
    (r"-\$(?=\.?\d)", "-"),
    (r"(?:(?<=\bis )|(?<== )|(?<=[=$({]))(?:-|minus) \$?(?=[\d\\])", "-"),
    (r"\b[Nn]egative \$?(?=\d)", "-"),
    (r"(?<![\w})])-\\boxed\{(?=[\d\\])", r"\\boxed{-"),
]
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]


def respelled(text: str) -> str:
    if not text.isascii():
        # Unlike a hyphen, which may be a bullet, this is a sign even with a space after it.
        text = re.sub(r"(?<![\d)] )− ", "-", text).translate(_CHARACTERS)
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    return text
