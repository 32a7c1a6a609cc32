"""What the judge is shown: the solver's conversation with its images, and without its reasoning."""

from itertools import groupby

from vf_engine.events.messages import text_of
from vf_engine.run.authoring.messages import (
    ContentPart,
    ImageUrlContentPart,
    Message,
    Messages,
    TextContentPart,
    UserMessage,
    to_wire,
)
from vf_engine.run.authoring.trace import AnyTrace

Piece = str | ImageUrlContentPart


def judge_prompt(solved: AnyTrace, reference: str, reminder: str) -> str | Messages:
    pieces: list[Piece] = ["<conversation>"]
    for number, message in enumerate(_conversation(solved)):
        if number:
            pieces.append("")
        pieces += _pieces(message)
    pieces.append("</conversation>")
    if reference:
        pieces.append(f"\n<reference>\n{reference}\n</reference>")
    if reminder:
        pieces.append(f"\n{reminder}")

    parts: list[ContentPart] = []
    for is_text, group in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        if is_text:
            parts.append(TextContentPart(text="\n".join(map(str, group))))
        else:
            parts += [image for image in group if not isinstance(image, str)]
    if len(parts) == 1 and isinstance(parts[0], TextContentPart):
        return parts[0].text
    return [UserMessage(content=parts)]


def _conversation(solved: AnyTrace) -> Messages:
    """The last branch, after whatever a compaction dropped of the task's prompt."""
    messages, prompt = solved.messages, solved.task.data.prompt or []
    if solved.num_branches == 1:
        return messages
    opening = [UserMessage(content=prompt)] if isinstance(prompt, str) else prompt
    return [*(message for message in opening if message not in messages), *messages]


def _pieces(message: Message) -> list[Piece]:
    if message.role == "assistant":
        calls = (f"[tool_call {call.name}({call.arguments})]" for call in message.tool_calls or ())
        return ["[assistant]", *filter(None, [text_of(to_wire(message))]), *calls]
    name = f" {message.name}" if message.role == "tool" and message.name else ""
    heading = f"[{message.role}{name}]"
    if isinstance(message.content, str):
        return [heading, message.content]
    return [heading, *(part.text if part.type == "text" else part for part in message.content)]
