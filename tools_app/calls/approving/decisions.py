"""What has been decided about a call.

The call's own columns, such as `approved`, hold the last decision. `Call.decisions` lists each that a person has made.
"""

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from django.utils import timezone

from tools_app.models import Call
from tools_app.models.call import Basis
from tools_app.models.fields import User


@dataclass(frozen=True)
class Decision:
    by: str
    user: str  # Their primary key. It is empty once they have been erased.
    at: str
    approved: bool
    basis: str
    reason: str
    role: str  # Whether they decided as the call's `user` or as a `reviewer`.
    edits: int  # How often the inputs that they saw had been corrected.

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.at)

    @property
    def basis_in_words(self) -> str:
        return str(Basis(self.basis).label)


def as_fields(approved: bool | None, *, by: User | None = None, basis: str = "", reason: str = "") -> dict[str, Any]:
    """The columns for a decision, to pass to `states.move`. With None they say that nothing is decided."""
    return {
        "approved": approved,
        "basis": basis,
        "decided_by_id": by and by.pk,
        "decided_by_name": by.get_username() if by else "",
        "decided_at": None if approved is None else timezone.now(),
        "reason": reason,
    }


def of(call: Call) -> list[Decision]:
    """Oldest first. What stands in for an approval is only in the columns, and so is a decision from before 0.2.0."""
    if call.decisions:
        return [Decision(**each) for each in call.decisions]
    if call.approved is None:
        return []
    return [_from_columns(call, vars(call))]


def standing(call: Call) -> list[Decision]:
    """The approvals that people have given to the inputs as they are now."""
    return [each for each in _by_people(call) if each.approved and each.edits == call.edits]


def has_approved(call: Call, user: User) -> bool:
    return any(each.user == str(user.pk) for each in standing(call))


def changes_to_list(call: Call, fields: dict[str, Any]) -> dict[str, Any]:
    """If `fields` hold a person's decision, the change that adds it to the call's list."""
    if fields.get("basis") != Basis.PERSON:
        return {}
    return {"decisions": [asdict(each) for each in (*_by_people(call), _from_columns(call, fields))]}


def without(listed: list[dict[str, Any]] | None, person: dict[str, str], instead: str) -> list[dict[str, Any]] | None:
    """A copy without a person's name and reasons. They are known by one value, as in `{"by": "rita"}`."""
    cleared = []
    for each in listed or ():
        decision = Decision(**each)
        if person.items() <= each.items():
            decision = replace(decision, by=instead, user="", reason="")
        cleared.append(asdict(decision))
    return cleared or None


def _by_people(call: Call) -> list[Decision]:
    return [each for each in of(call) if each.basis == Basis.PERSON]


def _from_columns(call: Call, columns: dict[str, Any]) -> Decision:
    return Decision(
        by=columns["decided_by_name"],
        user=str(columns["decided_by_id"] or ""),
        at=columns["decided_at"].isoformat(),
        approved=columns["approved"],
        basis=str(columns["basis"]),
        reason=columns["reason"],
        role=str(call.approver),
        edits=columns.get("edits", call.edits),
    )
