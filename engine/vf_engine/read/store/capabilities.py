"""What a run's format records, and what a viewer can do with the run."""

from dataclasses import dataclass, replace

from vf_engine.events.types import RunStarted


@dataclass(frozen=True)
class Capabilities:
    """What isn't recorded is unknown, and must never be shown as 0. The defaults are those of
    our own journal."""

    records_retries: bool = True
    records_compactions: bool = True
    records_truncation: bool = True
    records_stops: bool = True
    records_turns: bool = True
    records_waste: bool = True
    """The tokens of failed calls and abandoned attempts."""
    records_refusals: bool = True
    """Which calls a busy server turned away."""
    records_sent_sampling: bool = True
    """Every key that was sent, as against what a config says."""
    records_status: bool = True
    """When it began, paused and ended. Otherwise that is inferred from its rows and files."""
    is_observed: bool = False
    """Another program played its episodes, so their threads and compactions are inferred."""
    is_steerable: bool = True
    """A live run takes commands."""
    is_planned: bool = True
    """It plays its episodes itself, and so knows how many there will be, and can cancel one."""
    has_task_index: bool = True
    """An episode's task can be read without parsing all of the episode."""
    has_mixed_task_data: bool = False
    """Apart from its prompt and answer, a task's data may differ between its rollouts."""

    @classmethod
    def of(cls, started: RunStarted) -> "Capabilities":
        """A journal records everything, but of another engine's episodes only what can be seen."""
        return cls(is_observed=started.engine != "", is_planned=not started.is_tapped)

    def with_records_of(self, other: "Capabilities") -> "Capabilities":
        """For a run whose files are of both kinds."""
        return replace(
            self,
            records_retries=self.records_retries or other.records_retries,
            records_compactions=self.records_compactions or other.records_compactions,
            records_truncation=self.records_truncation or other.records_truncation,
            records_stops=self.records_stops or other.records_stops,
            records_turns=self.records_turns or other.records_turns,
        )

    @property
    def missing(self) -> list[str]:
        """What a user would look for and not find, by name."""
        recorded = {
            "compactions": self.records_compactions,
            "retries": self.records_retries,
            "stops": self.records_stops,
            "truncation": self.records_truncation,
            "turns": self.records_turns,
        }
        return [name for name, is_recorded in recorded.items() if not is_recorded]
