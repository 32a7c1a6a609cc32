"""The Sampling tab: every key, in every layer, for each agent."""

from vf_engine import jsonio
from vf_engine.events.records import AgentSpec, SamplingKey, Source
from vf_engine.events.sampling import BY_HARNESS
from vf_tui.render import bodies
from vf_tui.render.blocks import Block, Body, heading, note
from vf_tui.render.lines import Line
from vf_tui.render.numbers import UNKNOWN
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab, unless_readable

_LAYERS: dict[Source, str] = {"run": "run", "env": "env default", "agent": "agent"}
_UNSET: Line = [("·", "faint")]
_SPELLINGS = {"max_completion_tokens": "max_tokens"}
_LEGEND = (
    "run is --sampling.*, env default is the env's own AgentConfig, and agent is "
    "--env.<agent>.sampling.*. A later layer wins, and null removes a key."
)
_SEEDS = "Rollout k of a task sends seed + k, so that its rollouts differ."
_SAVED_LEGEND = "These are the run's saved settings, and not the request itself."
_OWN = " `own` may be the env's default or the user's setting for that agent."


def _blocks(episode: EpisodeView) -> list[Block]:
    store, traces = episode.store, episode.detail.traces.values()
    observed = {trace.agent: store.spec_of(trace) for trace in traces if trace.is_observed}
    agents = observed or store.started.agents
    is_saved = not store.capabilities.records_sent_sampling
    title, sent = "Saved" if is_saved else "Sent", agents_table(agents, names_layers=True)
    blocks = [heading("sent", title, sent, "each value, and the layer that set it")]
    for name, spec in agents.items():
        # Where no layer overrides another, the first table has said it all.
        if any(len(key.layers) > 1 or key.note or key.value is None for key in spec.sampling):
            rows = _nested([(key.key, _layer_cells(key)) for key in spec.sampling])
            table = bodies.table(["key", *_LAYERS.values(), "sent"], rows)
            blocks.append(heading(("layers", name), name, table, "its layers; ◂ marks the winner"))
    has_layers = len(blocks) > 1
    said = "recorded" if is_saved else "sent, so the server's own defaults apply"
    if not any(spec.sampling for spec in agents.values()):
        blocks.append(note("none", f"No sampling key is {said}."))
    if store.started.is_tapped:
        return [*blocks, note("legend", "The tapped program set these, in its first request.")]
    if not is_saved and any(key.key == "seed" for spec in agents.values() for key in spec.sampling):
        blocks.append(note("seed", _SEEDS))
    if is_saved and any(spec.sampling for spec in agents.values()):
        has_own = any(not key.source for spec in agents.values() for key in spec.sampling)
        blocks.append(note("legend", _SAVED_LEGEND + _OWN * has_own))
    elif has_layers:
        blocks.append(note("legend", _LEGEND))
    return blocks


def agents_table(agents: dict[str, AgentSpec], *, names_layers: bool = False) -> Body:
    def pinned(spec: AgentSpec, field: str, value: str) -> Line:
        if not value:
            return [(UNKNOWN, "faint")]
        layer = " run" if field in spec.inherited else " own"
        return [(value, ""), (layer if names_layers else "", "dim")]

    specs = agents.values()
    harnesses: list[Line] = [[(spec.harness or UNKNOWN, "")] for spec in specs]
    rows: list[list[Line]] = [
        [[("model", "dim")], *(pinned(spec, "model", spec.model) for spec in specs)],
        [[("host", "dim")], *(pinned(spec, "client", spec.host) for spec in specs)],
    ]
    if any(spec.harness for spec in specs):
        rows.append([[("harness", "dim")], *harnesses])
    by_name = [{_SPELLINGS.get(key.key, key.key): key for key in spec.sampling} for spec in specs]
    sent = []
    for name in sorted({name for keys in by_name for name in keys}):
        keys = [own.get(name) for own in by_name]
        differs = len({jsonio.inline(key and key.value) for key in keys}) > 1
        cells = [_sent_cell(key, name, "warn" if differs else "") for key in keys]
        sent.append((name, cells if names_layers else [cell[:1] for cell in cells]))
    return bodies.table(["", *agents], rows + _nested(sent))


def _nested(rows: list[tuple[str, list[Line]]]) -> list[list[Line]]:
    """A nested key goes under a row for its table, which keeps the first column narrow."""
    nested: list[list[Line]] = []
    table = ""
    for key, cells in rows:
        parent, dot, name = key.partition(".")
        if dot and parent != table:
            nested.append([[(parent, "")]])
        table = parent if dot else ""
        nested.append([[(f"  .{name}" if dot else key, "")], *cells])
    return nested


def _sent_cell(key: SamplingKey | None, name: str, ink: str) -> Line:
    if key is None:
        return _UNSET
    value = "not sent" if key.value is None else jsonio.inline(key.value)
    spelling = f" as {key.key}" if key.key != name else ""
    source = key.source or ("harness" if key.note == BY_HARNESS else "own" if key.layers else "?")
    return [(value, ink), (f" {source}{spelling}", "dim")]


def _layer_cells(key: SamplingKey) -> list[Line]:
    cells: list[Line] = []
    for source in _LAYERS:
        wins = source == key.source
        if source in key.layers:
            value = jsonio.inline(key.layers[source])
            cells.append([(value, "strong"), (" ◂", "live")] if wins else [(value, "dim")])
        else:
            cells.append([("dropped", "strong"), (" ◂", "live")] if wins else _UNSET)
    sent: Line = [("not sent", "dim") if key.value is None else (jsonio.inline(key.value), "ok")]
    return [*cells, [*sent, (f" ({key.note})" if key.note else "", "dim")]]


TAB = Tab(
    name="sampling",
    title="Sampling",
    key="3",
    subject="the settings, and who set them",
    build=_blocks,
    state=lambda episode: len(episode.detail.traces),
    notice=unless_readable,
)
