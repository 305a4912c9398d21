"""The search form of the list of calls."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.db.models import Exists, OuterRef, Q, QuerySet

from tools_app.admin.calls.listing import Search, any_of, as_uuid, holds, ids_named, users_named
from tools_app.definition import plain_json
from tools_app.models import AgentTool, Approver, Call, Rule, Status
from tools_app.models.call import DECIDED_BY_SEVERAL, UNFINISHED, WAITING

MAX_APPROVERS = 10  # Of one name. Each is searched for in the text of the calls that several people have decided.
MIN_ID_CHARS = 4
SURE_ID_CHARS = 8  # A shorter word, such as "face", is the start of an id only if it means nothing else.

# `finished_at=None` lets the small partial indexes be used. A call that is paused for its step or child waits for that,
# so only the child counts as waiting for a person or a worker.
_FREE = Q(finished_at=None, blocked_on__isnull=True)
FOR_A_PERSON = Q(status__in=WAITING) & _FREE
FOR_A_WORKER = Q(status=Status.QUEUED, background=True) & _FREE
STATUSES = {
    "waiting": ("Waiting for a person", FOR_A_PERSON),
    "queued_job": ("Waiting for a worker", FOR_A_WORKER),
    "asked": ("Approval was asked", Q(approver__gt="")),
    **{
        each.value: (each.label, Q(status=each, finished_at=None) if each in UNFINISHED else Q(status=each))
        for each in Status
    },
}


class CallSearch(Search):
    status = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((key, label) for key, (label, _) in STATUSES.items())]
    )
    day = forms.ChoiceField(label="Day it", required=False, choices=[("", "Was made"), ("ended", "Ended")])
    field_order = ("q", "tool_id", "agent_id", "status", "day")
    hint = "A user, approver, tool, agent, status, error code or the start of an id"

    def matching(self, word: str) -> Q:
        """The condition for one word of a search.

        It includes only the meanings that match something. Each has an index, but the database would use none for an OR
        of them all.
        """
        users = users_named(word)
        meanings = [Q(user__in=list(users))] if users else []
        meanings += statuses_named(word)
        for column, ids in (
            ("tool_id", self.tools_named(word)),
            ("agent_id", ids_named(word, self.agent_names)),
        ):
            # The order makes the database use the index, even where it expects a scan to end early.
            among = Q(**{f"{column}__in": ids})
            ends = Call.objects.filter(among).order_by(column, "created_at").values_list(column, flat=True)
            first = ends.first()
            if first is not None:
                # With a single id, the index gives the calls already in order.
                meanings.append(Q(**{column: first}) if first == ends.last() else among)
        deleted_user = Q(user=None, username__gt="") & (Q(username__iexact=word) | Q(external_user_id__iexact=word))
        for meaning in deleted_user, Q(error_code=word.lower(), error_code__gt=""):
            if Call.objects.filter(meaning).order_by("created_at").values("pk").first():
                meanings.append(meaning)
        meanings += _decided_by(list(users.values()) or [word], users)
        if not meanings:
            meanings = [Q(error_code=code, error_code__gt="") for code in self._error_codes if holds(code, word)]
        start = word.replace("-", "")
        if len(start) >= (SURE_ID_CHARS if meanings else MIN_ID_CHARS):
            low = as_uuid(start.ljust(32, "0"))
            if low:
                meanings.append(Q(pk__range=(low, as_uuid(start.ljust(32, "f")))))
        return any_of(meanings)

    @cached_property
    def _error_codes(self) -> list[str]:
        return list(Call.objects.filter(error_code__gt="").values_list("error_code", flat=True).distinct())

    @property
    def is_only_by_days(self) -> bool:
        return set(self.changed_data) <= {"since", "until"}

    def narrow(self, rows: Any) -> QuerySet[Any]:
        status = self.cleaned_data["status"]
        return super().narrow(rows.filter(STATUSES[status][1]) if status else rows)


def statuses_named(word: str) -> list[Q]:
    return [condition for key, (label, condition) in STATUSES.items() if word.lower() in _words(key, label)]


def _decided_by(usernames: list[str], keys: Collection[Any]) -> list[Q]:
    """The conditions that find what these people have approved or denied for others, as far as any call meets them."""
    meanings = []
    as_the_last = Q(approver=Approver.REVIEWER, decided_by_name__in=usernames)
    if Call.objects.filter(as_the_last).order_by("decided_by_name", "created_at").values("pk").first():
        meanings.append(as_the_last)
    elif not _is_any_a_reviewer(keys):  # This spares most searches the slow look below.
        return []
    written = (plain_json.dumps({"by": name})[1:-1] for name in usernames[:MAX_APPROVERS])
    among_several = DECIDED_BY_SEVERAL & any_of(Q(decisions__contains=each) for each in written)
    if Call.objects.filter(among_several).order_by("created_at").values("pk").first():
        meanings.append(among_several)
    return meanings


def _is_any_a_reviewer(keys: Collection[Any]) -> bool:
    of_a_rule = Exists(Rule.objects.filter(reviewer_group=OuterRef("pk")))
    of_a_tool = Exists(AgentTool.objects.filter(reviewer_group=OuterRef("pk")))
    return Group.objects.filter(of_a_rule | of_a_tool, user__in=list(keys)).exists()


def _words(key: str, label: str) -> list[str]:
    """The words that find a status. "Awaiting approval" is found by each of its own, so that it needs no quotes."""
    return [key, label.lower(), *(label.lower().split() if key in WAITING else ())]
