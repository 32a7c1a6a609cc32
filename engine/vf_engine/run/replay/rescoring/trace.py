"""Scoring one saved trace again."""

import re
from collections.abc import Mapping
from functools import lru_cache
from time import time
from typing import Any

import msgspec
from msgspec.structs import replace

from vf_engine import jsonio
from vf_engine.errors import HarnessError, NotSaved, boundary, describe
from vf_engine.events.records import EnvRead, Error, Limit, Outcome, Scores, Scoring
from vf_engine.jsonio import Json
from vf_engine.read.formats.verifiers_v1 import records as v1
from vf_engine.run.authoring.hooks import call_with
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.config.validation import flag
from vf_engine.run.engines.base import Scorer
from vf_engine.run.replay.rescoring.carrying import ScoreHistory, joined
from vf_engine.run.replay.rescoring.env_code import EnvCode
from vf_engine.run.replay.rescoring.gaps import Gap, Restorer, guard_dumps
from vf_engine.run.replay.rescoring.saved import SavedTrace
from vf_engine.run.replay.rescoring.tasks import described_task, inferred_task, task_for
from vf_engine.run.rollout.scoring_record import scores_of


@lru_cache(maxsize=1)
def _code_of(scorer: Scorer) -> EnvCode:
    return EnvCode(scorer.sources)


class TraceRescore:
    def __init__(
        self, saved: SavedTrace, scorer: Scorer, episode_task: Any, recorder: EpisodeRecorder
    ) -> None:
        assert saved.scoring is not None
        self.saved = saved
        self.scoring = replace(saved.scoring, final=saved.played)
        self._scorer, self._episode_task, self._recorder = scorer, episode_task, recorder
        self._code = _code_of(scorer)
        classes = type(episode_task), type(scorer.env), scorer.task_base
        self._restorer = Restorer([cls.__module__ for cls in classes])
        self._scores = self._before = self.scoring.before or Scores()
        self._carried: list[str] = []
        self._row = dict(saved.row)
        self._limit: Limit | None = None
        """The timeout, if scoring reached it."""
        self._seconds = 0.0
        self.error: Error | None = None

    async def score(self, played_task: Json, described_today: Json) -> None:
        """`played_task` is the data that the episode's task had."""
        if self.saved.start.task is None and self.scoring.task is None:
            self._row["task"] = described_today
        started, trace = time(), None
        try:
            if (task := self._task(played_task)) is not None:
                self._check_globals(task)
                trace = self._trace(task)
                await self._score_in_time(task, trace)
        except Exception as error:
            self.fail(error)
        self._seconds = time() - started
        if trace is not None:
            self._take_results(trace)
        # A reward may have caught either, and gone on to give a score.
        if gaps := self._restorer.used_gaps:
            self.error = None
            self.fail(gaps[0])
        self.error = self._recorder.divergence or self.error

    def fail(self, error: Exception) -> None:
        self.error = self.error or self._recorder.redactor.hide_in(describe(error))

    def _task(self, played_task: Json) -> Any:
        """None for a task that can't be made again, but that gave no scores."""
        scoring, today, base = self.scoring, self._episode_task, self._scorer.task_base
        try:
            if scoring.is_inferred and self.saved.start.task is not None:
                task = inferred_task(self._row["task"], played_task, today, base, self._restorer)
                # The next rescore compares this with the episode's data, which is now today's.
                self._row["task"] = described_task(task, self._row["task"])
                return task
            return task_for(scoring, today, base, self._restorer)
        except NotSaved:
            if scoring.failed or scoring.after != self._before:
                raise
            return None

    def _check_globals(self, task: Any) -> None:
        """Raises NotSaved."""
        names = [name for name in self._code.scoring_names if hasattr(task, name)]
        for plugged in (*task.config.rewards.values(), *task.config.metrics.values()):
            names += re.findall(r"\w+$", plugged.fn or "")
        if problem := next(filter(None, map(self._code.unsaved_read, names)), None):
            raise NotSaved(problem)

    def _trace(self, task: Any) -> Any:
        scoring, restorer, agent = self.scoring, self._restorer, self.saved.start.agent
        if not hasattr(self._scorer.env.config, agent):
            raise NotSaved(f"the env no longer has the agent {agent}")
        trace = self._scorer.trace(self._row, task, self.saved.calls, scoring)
        label, given = "trace.state.{}", scoring.state.given if scoring.state else ()
        values = restorer.values(scoring.state, label)
        trace.state = restorer.model(self._scorer.state_class(task), values, given, label)
        trace.info = self._kept_info() if scoring.is_inferred else restorer.info(scoring.info)
        guard_dumps(trace)
        return trace

    def _kept_info(self) -> Json:
        """What scoring didn't put there."""
        info = self.saved.row.get("info", {})
        return {key: value for key, value in info.items() if key not in self.scoring.added_info}

    async def _score_in_time(self, task: Any, trace: Any) -> None:
        agent = self.saved.start.agent
        timeouts = getattr(self._scorer.env.config, agent).timeout
        limit = timeouts.scoring or task.data.timeout.scoring
        runtime = self._restorer.gap("the runtime", "ended with its rollout")
        try:
            async with self._recorder.deadline(limit):
                await self._measure_harness({"task": task.data, "trace": trace, "runtime": runtime})
                await self._scorer.score(task, trace, runtime)
        except TimeoutError:
            setting = flag("env", agent, "timeout", "scoring")
            self._limit = Limit(setting, limit)
            raise TimeoutError(f"scoring took longer than {limit:g}s ({setting})") from None

    async def _measure_harness(self, offered: dict[str, Any]) -> None:
        """A harness's metric describes the rollout, so one that can't run keeps its value."""
        trace, used_gaps = offered["trace"], self._restorer.used_gaps
        for name, metric in self._scorer.harness_metrics(self.saved.start.agent).items():
            try:
                with boundary(HarnessError, f"harness metric {name}"):
                    value = await call_with(metric, offered)
                    trace.record_metrics(value if isinstance(value, Mapping) else {name: value})
            except Exception:
                if not (used_gaps or self._code.unsaved_read(metric.__name__)):
                    raise
            if used_gaps or self._code.unsaved_read(metric.__name__):
                used_gaps.clear()
                trace.metrics[name] = self.scoring.after.metrics.get(name)
                self._carried.append(name)

    def _take_results(self, trace: Any) -> None:
        self._scores = scores = scores_of(trace)
        for old, new in (
            (self._before.rewards, scores.rewards),
            (self._before.metrics, scores.metrics),
        ):
            self._carried += [name for name in old if name in new and new[name] == old[name]]
        kept = self._kept_info()
        info = jsonio.snapshot({k: v for k, v in dict.items(trace.info) if type(v) is not Gap})
        self._row |= {**self._scorer.row_fields(trace), "info": kept | info}
        self.scoring.added_info = [key for key in info if key not in kept]

    @property
    def history(self) -> ScoreHistory:
        dumped: list[EnvRead] = ["rewards", "metrics"] if self._code.dumps_scores else []
        return ScoreHistory(
            scored=self.scoring.after,
            played=self.saved.played,
            today=self._scores,
            read_by_env=[*self.saved.outcome.read_by_env, *dumped],
            overwritten=self.saved.outcome.overwritten,
            had_failed=self.scoring.failed,
        )

    def carry(self, *, is_stale: bool, has_changed: bool) -> None:
        """Adds what the env's hooks recorded. Both arguments are about the whole episode."""
        if self.error is not None:
            return
        history, is_inferred = self.history, self.scoring.is_inferred
        try:
            if is_inferred:
                self._check_inferred(history)
            self._scores, carried = joined(history, is_stale=is_stale)
        except NotSaved as error:
            self.fail(error)
            return
        if is_inferred and has_changed:
            # Such a run doesn't say whether the env worked its metrics out from the scores.
            self._scores.metrics |= {k: None for k in carried if k in self._scores.metrics}
            carried = [name for name in carried if name in self._scores.rewards]
        self._carried += carried

    def _check_inferred(self, history: ScoreHistory) -> None:
        """A run of format 1 doesn't say who recorded each part. Raises NotSaved."""
        scorer, old, new = self._scorer, history.scored.rewards, history.today.rewards
        env_had_a_say = not scorer.is_single_agent
        if env_had_a_say and history.had_failed:
            raise NotSaved("this run didn't save what the env made of the failed scoring")
        if not old and new and history.played.rewards:
            raise NotSaved("this run didn't save how the env weighs the task's rewards")
        for name, part in history.played.rewards.items():
            if old != new and part and (was := old.get(name)) and was.score != part.score:
                raise NotSaved(f"this run didn't save how the env came to replace {name!r}")
        # On verifiers, a trace's end may have been seen only after the env had changed it.
        if env_had_a_say and self.saved.start.spec is not None and old != new:
            raise NotSaved("this run didn't save which rewards were the env's own")
        cls = type(self._episode_task)
        has_hooks = any(
            getattr(cls, hook) is not getattr(scorer.task_base, hook)
            for hook in ("setup", "finalize")
        )
        if has_hooks and (gone := [name for name in old if old[name] and name not in new]):
            raise NotSaved(f"this run didn't save whether a reward or a hook recorded {gone[0]!r}")

    def result(self) -> tuple[Outcome, Scoring, Json]:
        """The last is its part of the episode's row."""
        old, scores, carried = self.saved.outcome, self._scores, self._carried
        if self.error is not None:
            # Part of a sum is a wrong reward, and a metric may have met a gap.
            carried = [name for name in carried if name in scores.metrics]
            metrics = {k: v if k in carried else None for k, v in scores.metrics.items()}
            scores = Scores(dict.fromkeys(scores.rewards), metrics)
        errors, row = [self.error] if self.error else [], self._row
        earlier = row["errors"][: len(row["errors"]) - len(old.errors)]
        stop = "scoring_timeout" if self._limit else self.scoring.stop
        row |= {
            "rewards": msgspec.to_builtins(scores.rewards),
            "metrics": scores.metrics,
            "ok": not errors,
            "errors": earlier + msgspec.to_builtins(errors),
            "stop_condition": stop,
            "is_timeout": self.scoring.is_timeout or self._limit is not None,
        }
        if self.saved.start.spec is not None:
            # A judge's usage is on its own trace in the journal.
            outcome = v1.outcome_of(row | {"extra_usage": None})
        else:
            limit = self._limit or (None if old.stop == "scoring_timeout" else old.limit)
            outcome = Outcome(
                not errors, stop, old.truncated, limit, errors, scores.rewards, scores.metrics
            )
            outcome.info = row["info"]
        outcome.phases = old.phases | {"scoring": self._seconds}
        outcome.carried = [*dict.fromkeys(carried)]
        outcome.read_by_env, outcome.overwritten = old.read_by_env, old.overwritten
        return outcome, self.scoring, row
