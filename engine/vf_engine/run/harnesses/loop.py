"""The loop under every harness: ask the model, answer its tool calls, and ask again."""

from vf_engine.errors import ProviderError
from vf_engine.events.records import CompactionPolicy
from vf_engine.run.authoring.messages import Messages, SystemMessage
from vf_engine.run.authoring.trace import ParentLink
from vf_engine.run.harnesses.threshold import CompactionFailed
from vf_engine.run.rollout.conversation import Conversation
from vf_engine.run.rollout.harness import RolloutParts
from vf_engine.run.rollout.toolbox import Toolbox
from vf_engine.run.rollout.turns import ContextOverflow, Turn


class ToolLoop:
    def __init__(
        self,
        rollout: RolloutParts,
        conversation: Conversation,
        toolbox: Toolbox,
        system_prompt: str | None,
        compaction: CompactionPolicy | None,
        *,
        linked: bool = False,
    ) -> None:
        """`linked` joins each turn to the one before, as traces with several branches need."""
        self._rollout = rollout
        self.conversation = conversation
        self._toolbox = toolbox
        self._compactor = None
        if compaction:
            # Imported here, so that a run that never compacts starts sooner.
            from vf_engine.run.harnesses.compaction import Compactor

            self._compactor = Compactor(rollout, conversation, toolbox, compaction)
        self._linked = linked or compaction is not None
        if system_prompt:
            conversation.add(SystemMessage(content=system_prompt))

    async def respond(self, messages: Messages) -> None:
        """As the rollout's own agent, for which running out of context is a stop."""
        rollout = self._rollout
        try:
            await self.answer(messages)
        except ContextOverflow as overflow:
            rollout.trace.stop("context_overflow")
            if not rollout.trace.num_turns:
                # With no reply there is nothing to score.
                raise ProviderError(str(overflow), status_code=overflow.status_code) from None
        except CompactionFailed as failure:
            rollout.stops.stop_at("compaction_failed", failure.limit)

    async def answer(self, messages: Messages) -> Turn:
        """The first turn that calls no tool."""
        conversation = self.conversation
        for message in messages:
            conversation.add(message)
        while True:
            if self._compactor:
                turn = await self._compactor.next_turn()
            else:
                turn = await self._rollout.turns.take(
                    conversation, conversation.entries, self._toolbox
                )
            conversation.entries = turn.entries
            if self._linked:
                conversation.links.append(ParentLink(turn.node, "continuation"))
            if not turn.message.tool_calls:
                return turn
            for call in turn.message.tool_calls:
                await self._toolbox.answer(conversation, call)
