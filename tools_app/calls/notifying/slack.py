"""A delivery as a message for one of Slack's incoming webhooks."""

import html
from typing import Any

from tools_app.models import Approver, Status
from tools_app.models.webhook import TEST_EVENT, Event

MAX_CHARS = 600  # Slack takes 3,000 in a block, and escaping makes five of one at worst.


def body(news: dict[str, Any]) -> dict[str, Any]:
    """Names are in a plain-text block, where Slack reads no markup, link or mention. Only our own link is markup."""
    words, link = _words(news["type"], news["data"])
    blocks = [{"type": "section", "text": {"type": "plain_text", "text": _escaped(words), "emoji": False}}]
    url = (news["data"].get("action") or {}).get("url")
    if url:
        blocks.append(
            {"type": "section", "text": {"type": "mrkdwn", "text": f"<{_escaped(url)}|{link}>", "verbatim": True}}
        )
    # Slack shows `text` only in notifications.
    return {"text": _escaped(words), "mrkdwn": False, "parse": "none", "unfurl_links": False, "blocks": blocks}


def _words(event: str, call: dict[str, Any]) -> tuple[str, str]:
    """The sentence, and the label of the link."""
    if event == TEST_EVENT or not call:
        return "This is a test message from Exulu Platform.", ""
    who = call["external_user_id"] or call["user"] or "A program"
    if event == Event.CONTINUED:
        return f"The conversation of {who} with the agent {call['agent']} has gone on by itself.", ""
    what = f"{call['tool']} on the agent {call['agent']}"
    if call["status"] == Status.AWAITING_APPROVAL:
        action = call["action"]
        sentences = [f"{who} asks to run {what}.", *action.get("reasons", ()), _who_must_approve(action)]
        return " ".join(sentences)[:MAX_CHARS], "Approve or deny"
    if call["status"] == Status.AWAITING_AUTHORIZATION:
        return f"{who} must connect {call['action']['provider']} before {what} can run.", "Connect"
    return (
        f"The call of {what} by {call['external_user_id'] or call['user'] or 'a program'} has ended: {call['status']}.",
        "",
    )


def _who_must_approve(action: dict[str, Any]) -> str:
    if action["approver"] != Approver.REVIEWER:
        return "They must approve it."
    approvals = action.get("approvals")
    if approvals and approvals["needed"] > 1:
        return f"{approvals['needed']} reviewers must approve it, and {approvals['given']} did so far."
    return "A reviewer must approve it."


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
