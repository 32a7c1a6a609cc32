"""Inspect's own figure for a log, where it isn't the mean over the samples."""

from math import isclose

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.jsonio import Json
from vf_engine.read.store.totals import Totals


def headline_note(header: Json, scorer: str | None, totals: Totals) -> str | None:
    results, config = (
        as_dict(header.get("results")),
        as_dict(as_dict(header.get("eval")).get("config")),
    )
    chosen = as_dict(results.get("headline"))
    for score in as_dicts(results.get("scores")):
        wanted = (("score", "name"), ("scorer", "scorer"), ("reducer", "reducer"))
        if all(chosen.get(key) in (None, score.get(own)) for key, own in wanted):
            break
    else:
        return None
    metrics = as_dict(score.get("metrics"))
    metric = as_text(chosen.get("metric")) or next(iter(metrics), "")
    value = as_float(as_dict(metrics.get(metric)).get("value"))
    if value is None or (totals.reward is not None and isclose(value, totals.reward, abs_tol=1e-9)):
        return None
    name, reducer = as_text(score.get("name")), as_text(score.get("reducer")) or "mean"
    has_epochs = (as_int(config.get("epochs")) or 1) > 1
    if not totals.episodes:
        why = "the log holds no samples"
    elif name != scorer:
        why = f"it is that of {name}"
    elif metric.rpartition("/")[2] not in ("accuracy", "mean"):
        why = "it is not a plain mean"
    elif has_epochs and reducer != "mean":
        why = f"it reduces each task's epochs by {reducer}"
    else:
        causes = {
            "averages each task's epochs first": has_epochs,
            "counts failed samples that have a score": any(totals.failed_rewards),
            "takes a score that isn't a number for 0": totals.scored
            < totals.episodes - totals.failed,
        }
        found = [cause for cause, holds in causes.items() if holds]
        why = f"it {', and '.join(found)}" if found else "it wasn't computed from just these scores"
    return f"Inspect's {metric} is {value:.3f}: {why}"
