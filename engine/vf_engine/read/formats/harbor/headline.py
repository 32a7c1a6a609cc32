"""Harbor's own mean for a job, where it isn't the mean over the scored trials."""

from math import isclose

from vf_engine.coerce import as_dict, as_dicts, as_float
from vf_engine.jsonio import Json
from vf_engine.read.store.totals import Totals


def headline_note(job: Json, totals: Totals) -> str | None:
    ours = totals.reward
    if ours is None or not job.get("finished_at"):
        return None
    for stats in as_dict(as_dict(job.get("stats")).get("evals")).values():
        means = (as_float(metric.get("mean")) for metric in as_dicts(as_dict(stats).get("metrics")))
        if (mean := next(means, None)) is not None and not isclose(mean, ours):
            every = totals.rewards + totals.failed_rewards
            total = sum(value * times for value, times in every.items())
            why = "it wasn't computed from just these trials"
            if isclose(mean, total / totals.episodes):
                why = "it counts every trial, at 0 if it has no reward"
            return f"Harbor's mean is {mean:.3f}: {why}"
    return None
