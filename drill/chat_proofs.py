"""The proofs about conversations. Each gives what goes against it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from drill import model
from drill.caller import Evidence, Transcript
from drill.chatter import TOOLS
from drill.site import Site

Message = dict[str, Any]


def check(site: Site, evidence: Evidence, ledger: list[tuple[str, int]]) -> dict[str, list[str]]:
    transcripts = evidence.conversations.values()
    return {
        "Each write of the model's ran once, and none unapproved": list(_wrong_runs(site, ledger)),
        "No message was lost or interleaved": [fault for each in transcripts for fault in _disorder(each)],
        "Every conversation came to rest with an answer": list(_restless(site, evidence)),
    }


def _wrong_runs(site: Site, ledger: list[tuple[str, int]]) -> Iterator[str]:
    approved, runs = set(), Counter[int]()
    for what, order in ledger:
        if what == "chat_approve":
            approved.add(order)
        elif what == "chat_ran":
            runs[order] += 1
            if TOOLS[order % len(TOOLS)] != "chat_pay" and order not in approved:
                yield f"chat order {order} ran unapproved"
    yield from (f"chat order {order} ran {count} times" for order, count in runs.items() if count > 1)

    query = "SELECT tool_id, (inputs::json ->> 'order')::int FROM tools_app_call WHERE origin = 'chat'"
    succeeded = site.rows(f"{query} AND status = 'succeeded'")
    yield from (f"chat order {order} succeeded, and never ran" for _, order in succeeded if not runs[order])
    yield from (f"no {tool} call succeeded" for tool in set(TOOLS[1:]) - {tool for tool, _ in succeeded})


def _disorder(transcript: Transcript) -> Iterator[str]:
    """Each of the user's messages must be there once, in its place, with the reply to it alone right after it."""
    name = transcript.stored["id"]
    messages = [each for each in transcript.stored["messages"] if _text(each) != model.NEWS]
    questions, replies = messages[::2], messages[1::2]
    if list(map(_text, questions)) != list(map(_text, transcript.sent)) or len(replies) != len(questions):
        yield f"{name} holds {list(map(_text, messages))}"
        return
    for question, reply in zip(questions, replies, strict=True):
        if not _answers(reply, question):
            yield f"{name} answers {_text(question)!r} with {_text(reply)!r} and {reply['metadata']}"


def _answers(reply: Message, question: Message) -> bool:
    tool, number = _text(question).split()
    opening, closing = model.opening(int(number)), model.closing(int(number))
    if reply["metadata"]["error"]:  # Too many of its processes were killed, and the user had written on.
        return reply["metadata"]["error"]["code"] == "interrupted" and (opening + closing).startswith(_text(reply))
    calls = [(part["type"], part["input"]) for part in reply["parts"] if part["type"].startswith("tool-")]
    if tool != "talk" and calls != [(f"tool-{tool}", {"order": int(number)})]:
        return False
    was_passed_over = tool in ("chat_gated", "chat_reviewed") and _text(reply) == opening
    return was_passed_over or _text(reply) == opening + closing


def _restless(site: Site, evidence: Evidence) -> Iterator[str]:
    for key, status in site.rows("SELECT key, status FROM tools_app_conversation WHERE due_at IS NOT NULL"):
        yield f"{key} is still {status}"
    for transcript in evidence.conversations.values():
        stored, last = transcript.stored, transcript.stored["messages"][-1]
        has_answered = _text(last) == model.NEWS or "Done with" in _text(last)
        if (stored["status"], last["metadata"]["status"], has_answered) != ("idle", "done", True):
            yield f"{stored['id']} was last seen {stored['status']}, and ends with {last}"


def _text(message: Message) -> str:
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")
