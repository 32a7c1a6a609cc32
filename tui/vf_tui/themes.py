"""The two built-in looks. Colour marks state, and a glyph always says the same thing."""

from textual.theme import Theme

DARK = Theme(
    name="vf-dark",
    primary="#6cb2f0",
    secondary="#6cb2f0",
    accent="#c39bf0",
    success="#7fcb8f",
    warning="#e6bd6b",
    error="#f0817f",
    foreground="#d8dde5",
    background="#14171c",
    surface="#1b1f26",
    panel="#252a33",
    dark=True,
)
LIGHT = Theme(
    name="vf-light",
    primary="#0b62b5",
    secondary="#0b62b5",
    accent="#7a3fc0",
    success="#1a7a37",
    warning="#946200",
    error="#c4262e",
    foreground="#1e232a",
    background="#fbfbfa",
    surface="#f1f2f3",
    panel="#e3e6e9",
    dark=False,
)
