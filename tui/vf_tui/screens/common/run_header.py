"""The line that says which run a screen is on."""

from vf_engine.read.reader import RunReader
from vf_tui.render.lines import Line, spread

STATUS_INKS = {"running": "live", "paused": "warn", "finished": "ok", "interrupted": "bad"}


def title_line(reader: RunReader, title: str, width: int) -> Line:
    store = reader.store
    badge: Line = [(" SCRIPTED ", "badge"), (" ", "")] if store.started.scripted else []
    status = "" if store.status == "unknown" else store.status
    state: Line = [*badge, (f"{status} ", STATUS_INKS.get(store.status, "dim"))]
    if store.status_basis:
        state.append(("(inferred) ", "dim"))
    run = f"{store.started.env} · {store.started.models or store.started.name}"
    return spread([(f" {title} ", "strong"), (run, "dim")], state, width)
