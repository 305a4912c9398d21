"""A call's timeline has an entry for each move: `[when, status, kind]`, and then the values of that kind, if any.

    ["2026-01-31T15:30:00+00:00", "queued", "approved", {"by": "rita", "user": "7"}]

The sentences are made here, when a page or an export needs them.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import models

from tools_app.models.fields import User

Entry = list[Any]


class Kind(models.TextChoices):
    """Why a call has moved. Each label is the sentence that says so."""

    PLAIN = "", ""
    APPROVED = "approved", "Approved by {by}."
    CORRECTED = "corrected", "Corrected and approved by {by}."
    CANCELLED = "cancelled", "Cancelled by {by}. {reason}"
    CONNECTED = "connected", "Connected."
    CONNECTION_LOST = "connection_lost", "The connection no longer works."
    KEY_REJECTED = "key_rejected", "The service rejected the user's key."
    NEEDS_SCOPES = "needs_scopes", "The service wants further scopes: {scopes}"
    OTHER_GROUP = "other_group", "Passed to another reviewer group."
    OTHER_NUMBER = "other_number", "A rule has changed how many must approve it."
    ENOUGH_APPROVALS = "enough_approvals", "Its terms have changed, and the approvals that it has are enough now."
    WAITS_FOR_STEP = "waits_for_step", "Waits for step {step}, {tool}."
    WAITS_FOR_CALL = "waits_for_call", "Waits for its call of {tool}."
    RATE_LIMITED = "rate_limited", "Its user has reached the rate limit, so it will go on in a minute."
    SOURCE_FAILING = "source_failing", "Its source keeps failing and has done nothing, so it will be sent again later."
    SOURCE_DELETED = "source_deleted", "Its source was deleted."
    RETRY = "retry", "Retry {number} of {retries}, after {code}."
    RESUMED = "resumed", "Its process stopped, so it will start again. No step is repeated."
    HANDED_ON = "handed_on", "Its process is stopping, so another will go on."
    NOT_READ = "not_read", "Its caller stopped reading."
    CLIENT_LEFT = "client_left", "Its client left before it began."
    PARENT_STOPPED = "parent_stopped", "The call that made it has stopped."
    PARENT_ENDED = "parent_ended", "The call that made it has ended."
    USER_DELETED = "user_deleted", "Its user was deleted."
    USER_ERASED = "user_erased", "Its user was erased."


@dataclass(frozen=True)
class Fact:
    """What is recorded with a move. If a person made it, the values `by` and `user` are their name and their id."""

    kind: str = Kind.PLAIN
    values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Entry) -> "Fact":
        return cls(*entry[2:])

    @classmethod
    def by(cls, user: User, kind: Kind, **values: Any) -> "Fact":
        return cls(kind, {"by": user.get_username(), "user": str(user.pk), **values})

    def as_entry(self, when: datetime, status: str) -> Entry:
        entry = [when.isoformat(), str(status), str(self.kind)]
        return [*entry, self.values] if self.values else entry

    def in_words(self) -> str:
        sentence = self.kind  # Whatever isn't a kind is a sentence already.
        if self.kind in Kind.values:
            sentence = Kind(self.kind).label.format_map(self.values)
        if "left_waiting" in self.values:
            calls = ", ".join(f"{tool_id} ({call_id})" for tool_id, call_id in self.values["left_waiting"])
            sentence += (
                f" It ended while a call that it made still waits for a person, and has not run: {calls}."
                " To wait for such a call, make it with ctx.step."
            )
        return sentence.strip()


NO_FACT = Fact()


def in_words(timeline: list[Entry]) -> list[list[str]]:
    """The time, the status and a sentence for each move."""
    return [[*entry[:2], Fact.of(entry).in_words()] for entry in timeline]


def count(timeline: list[Entry], kind: Kind) -> int:
    return sum(Fact.of(entry).kind == kind for entry in timeline)


def ends_with(timeline: list[Entry], kind: Kind) -> bool:
    return count(timeline[-1:], kind) > 0


def names_somebody(timeline: list[Entry]) -> bool:
    return any("by" in Fact.of(entry).values for entry in timeline)


def without(timeline: list[Entry], person: dict[str, str], instead: str) -> list[Entry]:
    """A copy without a person's name and reasons. They are known by one value, as in `{"by": "rita"}`."""
    cleared = []
    for entry in timeline:
        if person.items() <= Fact.of(entry).values.items():
            cleared.append([*entry[:3], {"by": instead, "reason": ""}])
        else:
            cleared.append(entry)
    return cleared
