"""One episode's way from its transcript to its label."""

from vf_engine.read.analysis.labels import YES_NO, Label, LabelSet, PartAnswer
from vf_engine.read.store.transcripts import Transcript
from vf_engine.run.asking.prompts import Prompt, note_prompts, record_prompts
from vf_engine.run.asking.replies import Verdict, checked_quotes

LEAST_ROOM = 400


class Case:
    def __init__(self, labels: LabelSet, transcript: Transcript, key: str, room: int) -> None:
        self.transcript = transcript
        self._key = key
        self._labels = labels
        self._question = labels.question
        self._verdicts: dict[str, Verdict] = {}
        """By their prompts' digests."""
        self.problem: str | None = None
        """Why it can't be labelled this time."""
        self.is_over = False
        self._fit(room)

    def shrink(self) -> None:
        """A part didn't fit the model's context."""
        longest = max(len(prompt.user.encode(errors="replace")) for prompt in self._parts)
        self._fit(max(LEAST_ROOM, min(self.room, longest) // 2))

    def _fit(self, room: int) -> None:
        """Split it, if it is over that many bytes."""
        self.room = room
        self._parts = record_prompts(self._question, self.transcript, room)
        if not self._parts:
            self.problem = "it has no messages on record"

    def take(self, prompt: Prompt, verdict: Verdict) -> PartAnswer | None:
        """Returns what must be stored for it not to be asked again, if that isn't the label."""
        self._verdicts[prompt.digest] = verdict
        if len(self._parts) == 1:
            return None
        return PartAnswer(self._question.name, prompt.digest, *verdict)

    def _known(self, prompt: Prompt) -> Verdict | None:
        stored = self._labels.parts.get(prompt.digest)
        if prompt.digest in self._verdicts or stored is None or stored.answer is None:
            return self._verdicts.get(prompt.digest)
        return Verdict(stored.answer, stored.reason, stored.quotes)

    def next_step(self, model: str) -> Label | list[Prompt]:
        """The label, or else the prompts that must be answered first."""
        prompts, parts = self._parts, None
        while True:
            known = [self._known(prompt) for prompt in prompts]
            if None in known:
                return [p for p, verdict in zip(prompts, known, strict=True) if verdict is None]
            verdicts = [verdict for verdict in known if verdict]
            parts = parts or verdicts
            answers = {verdict.answer for verdict in verdicts}
            # The parts' numbers may have to be added up, even where they are equal.
            is_settled = len(answers) == 1 and (self._question.choices or None in answers)
            if len(verdicts) == 1 or is_settled:
                return self._label(verdicts[0], parts, model)
            prompts = note_prompts(self._question, verdicts, self.room)

    def _label(self, verdict: Verdict, parts: list[Verdict], model: str) -> Label:
        answer, reason, quotes = verdict
        unclear = sum(part.answer is None for part in parts)
        # A yes needs one part to show it. Any other answer needs every part to have been read.
        is_shown = self._question.choices == YES_NO and answer == "yes"
        if len(parts) > 1 and unclear and not is_shown:
            answer, reason = (
                None,
                f"{unclear} of its {len(parts)} parts got no clear answer. {reason}",
            )
        quotes = quotes or [q for part in parts if part.answer == answer for q in part.quotes][:3]
        checked = checked_quotes(quotes, self.transcript)
        return Label(self._question.name, self._key, answer, reason, checked, model, len(parts))
