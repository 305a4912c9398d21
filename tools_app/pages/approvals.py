"""The page behind an approval's `action.url`, the list of all that waits for a person, and their recent calls."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.contrib.auth.models import Group
from django.db.models import CharField, Value
from django.db.models.functions import Coalesce, Length, Substr
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from tools_app import catalog
from tools_app.calls import decide, files, gate
from tools_app.calls.approving import approvals, decisions, demands
from tools_app.calls.checking import outdated
from tools_app.calls.telling import outcomes
from tools_app.definition.errors import Refusal
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Approver, Call, RememberedApproval, Status
from tools_app.models.call import CallQuerySet
from tools_app.models.fields import User
from tools_app.pages import correcting, unsent
from tools_app.pages.base import no_such_call, page, to_sign_on
from tools_app.pages.shown_inputs import ShownInput, main_inputs, shown_inputs

STEPS_SHOWN = 200
LISTED = 100
WHOLE_CHARS, PREVIEW_CHARS = 20_000, 1000
_START_OF_INPUTS = Substr("inputs", 1, PREVIEW_CHARS, output_field=CharField())


@dataclass
class Card:
    """A call, for the templates."""

    call: Call
    viewer: User
    preview: str = ""  # In a list, the start of inputs that are too long to show whole.
    main_inputs: str = ""  # For a row.

    @cached_property
    def tool(self) -> ExuluTool | None:
        return catalog.find(self.call.tool_id)

    def inputs(self) -> list[ShownInput]:
        return shown_inputs(self.call, self.tool)

    @cached_property
    def is_shut_out(self) -> bool:
        """Whether the gate would now turn away this user's call of this tool, whatever its inputs."""
        if self.tool is None or self.call.status != Status.AWAITING_APPROVAL:
            return False
        try:
            gate.setup_for(self.call, self.tool)
        except Refusal:
            return True
        return False

    def is_overdue(self) -> bool:
        return bool(self.call.is_waiting and self.call.expires_at and self.call.expires_at <= timezone.now())

    def can_run(self) -> bool:
        return not (self.is_outdated or self.is_shut_out or self.is_overdue())

    @cached_property
    def is_outdated(self) -> bool:
        call = self.call
        if not call.is_waiting:
            return False
        if self.tool is None:
            return bool(call.tool_revision)  # A tool in code may be in another process's, during a deployment.
        return outdated.is_outdated(call, self.tool, self.row)

    @cached_property
    def row(self) -> AgentTool | None:
        return AgentTool.objects.filter(agent=self.call.agent_id, tool_id=self.call.tool_id).first()

    def files_taken(self) -> list[dict[str, Any]]:
        takes_files = self.tool is None or self.tool._parser.takes_files
        if takes_files:
            return files.for_pages(self.call, is_input=True)
        return []

    def files_given(self) -> list[dict[str, Any]]:
        if self.is_own():
            return files.for_pages(self.call, is_input=False)
        return []

    def parent(self) -> Call | None:
        """The call that this one is a step of."""
        if self.call.step:
            return Call.objects.brief().filter(pk=str(self.call.parent_id)).first()
        return None

    def steps(self) -> list[Call]:
        """Its steps, or those of its parent, for their user. A reviewer sees only what they are asked about."""
        of = self.call.parent_id if self.call.step else self.call.pk
        if self.is_own():
            return list(Call.objects.brief().steps_of(of)[:STEPS_SHOWN])
        return []

    def is_own(self) -> bool:
        return bool(self.call.user_id == self.viewer.pk)

    def is_asked(self) -> bool:
        """Also true for a reviewer who has approved. They may still deny, while the call waits for others."""
        return self.call.status == Status.AWAITING_APPROVAL and decide.may_decide(self.call, self.viewer)

    def can_decide(self) -> bool:
        if not self.is_asked():
            return False
        return not decisions.has_approved(self.call, self.viewer) or demands.is_undercounted(self.call)

    def reasons(self) -> list[str]:
        if self.call.status == Status.AWAITING_APPROVAL:
            return demands.reasons(self.call)
        return []

    def reviews(self) -> list[tuple[str, demands.Demand]]:
        """Each group that a rule asks, with how far it has got."""
        if not (self.call.status == Status.AWAITING_APPROVAL and self.call.demands):
            return []
        asked = [demand for demand in demands.in_play_now(self.call) if demand.group]
        names = dict(Group.objects.filter(pk__in=[demand.group for demand in asked]).values_list("pk", "name"))
        return [(names.get(demand.group or 0, "a deleted group"), demand) for demand in asked]

    @cached_property
    def by_former_reviewers(self) -> list[decisions.Decision]:
        if self.call.status == Status.AWAITING_APPROVAL:
            return demands.by_former_reviewers(self.call)
        return []

    def decisions(self) -> list[decisions.Decision]:
        return decisions.of(self.call)

    def corrections(self) -> list[correcting.Corrected]:
        return correcting.made(self.call)

    def editable(self) -> list[correcting.Editable]:
        return correcting.editable(self.call, self.tool, self.row)

    def must_sign_in(self) -> bool:
        return self.can_decide() and decide.must_sign_in(self.call, self.viewer)

    def can_remember(self) -> bool:
        return approvals.can_be_remembered(self.call)

    def outcome(self) -> str:
        return outcomes.in_words(self.call, is_own=self.is_own(), can_decide=self.can_decide())


def cards(calls: CallQuerySet, viewer: User) -> list[Card]:
    """The first calls of a list. The database cuts long inputs, so that megabytes never reach the page."""
    size = sum((Coalesce(Length(name), 0) for name in ("inputs", "resolved", "context_items")), Value(0))
    listed: list[Any] = list(calls.brief().annotate(size=size, start=_START_OF_INPUTS)[:LISTED])
    whole = Call.objects.in_bulk([call.pk for call in listed if call.size <= WHOLE_CHARS])
    tool_ids = {call.tool_id for call in listed}
    tools = catalog.find_many(tool_ids)
    stored = AgentTool.objects.filter(agent__in={call.agent_id for call in listed}, tool_id__in=tool_ids)
    rows = {(row.agent_id, row.tool_id): row for row in stored}

    made = []
    shut_out: dict[object, bool] = {}
    for call in listed:
        card = Card(whole.get(call.pk, call), viewer)
        if call.pk not in whole:
            card.preview = call.start
        card.tool = tools.get(call.tool_id)
        card.row = rows.get((call.agent_id, call.tool_id))
        alike = (call.agent_id, call.tool_id, call.user_id, call.origin)
        if alike not in shut_out:
            shut_out[alike] = card.is_shut_out
        card.is_shut_out = shut_out[alike]
        made.append(card)
    return made


def _rows(calls: CallQuerySet, viewer: User) -> list[Card]:
    """The first calls of a list that gives each a line or two."""
    listed: list[Any] = list(calls.brief().annotate(start=_START_OF_INPUTS)[:LISTED])
    return [Card(call, viewer, main_inputs=main_inputs(call.start)) for call in listed]


class ReasonField(forms.CharField):
    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")  # A browser sends a line break as two characters.


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(
        choices=[(each, each) for each in ("approve", "deny", "cancel")],
        error_messages={"required": "Nothing was decided. Press one of the buttons."},
    )
    reason = ReasonField(
        required=False,
        max_length=decide.MAX_REASON_CHARS,
        error_messages={
            "max_length": "Nothing was decided. Shorten the reason to %(limit_value)d characters from %(show_value)d."
        },
    )
    remember = forms.BooleanField(required=False)


@page
def call_page(request: HttpRequest, call_id: UUID) -> HttpResponse:
    call = Call.objects.light().visible_to(request.user).filter(pk=call_id).first()
    if call is None:
        # Our form names its call. Somebody who sends it had the page open before the call passed to others.
        if "call" in request.POST:
            return _show_outcomes([call_id])
        return no_such_call(request)
    if request.method == "POST":
        if _must_sign_in(request, [call]):
            return to_sign_on(request)
        if _decide(request, [call], may_correct=True):
            return redirect("tools_app:call", call.pk)
        call.refresh_from_db()
    elif call.is_waiting and call.blocked_on:
        return redirect("tools_app:call", call.blocked_on["action"]["call"])
    card, typed = Card(call, request.user), unsent.typed(request)
    context = {
        "card": card,
        "call": call,
        "typed": typed,
        "editable": correcting.as_typed(card.editable(), typed, call),
    }
    return render(request, "tools_app/call.html", context)


@page
def inbox(request: HttpRequest) -> HttpResponse:
    calls = Call.objects.brief().order_by("created_at")
    if request.method == "POST":
        chosen = _ids(request.POST.getlist("call"))
        ticked = list(calls.visible_to(request.user).filter(pk__in=chosen))
        if not chosen:
            messages.error(request, "Tick the calls that you want to decide first.")
        elif _must_sign_in(request, ticked):
            return to_sign_on(request)
        elif _decide(request, ticked):
            return _show_outcomes(chosen)
    awaiting_approval = calls.with_status([Status.AWAITING_APPROVAL])
    waiting = decide.waiting_for(request.user).order_by("created_at")
    own, typed = calls.filter(user=request.user.pk), unsent.typed(request)
    with_reviewers = awaiting_approval.filter(user=request.user.pk, approver=Approver.REVIEWER)
    decided = _ids(request.GET.get("decided", "").split("."))
    found = {card.call.pk: card for card in _rows(calls.visible_to(request.user).filter(pk__in=decided), request.user)}
    listed = cards(waiting, request.user)
    context = {
        "decided": [found.get(pk) for pk in decided],
        "cards": listed,
        "must_sign_in": _must_sign_in(request, [card.call for card in listed]),
        "typed": typed,
        "ticked": _ids(typed.getlist("call")),
        "consents": {
            call.provider: call
            for call in own.with_status([Status.AWAITING_AUTHORIZATION]).exclude(provider="")[:LISTED]
        },
        "more": max(0, waiting.count() - LISTED),
        "with_reviewers": _rows(with_reviewers, request.user),
        "remembered": RememberedApproval.objects.current().filter(user=request.user.pk).order_by("expires_at"),
    }
    return render(request, "tools_app/inbox.html", context)


@page
def recent_calls(request: HttpRequest) -> HttpResponse:
    if "only" in request.GET:  # pages.js asks for these rows, to keep the calls on any page up to date.
        named = Call.objects.brief().visible_to(request.user).filter(pk__in=_ids(request.GET["only"].split(".")))
        return render(request, "tools_app/call_rows.html", {"cards": _rows(named, request.user)})
    calls = Call.objects.brief().filter(user=request.user.pk).order_by("-created_at")
    return render(request, "tools_app/calls.html", {"cards": _rows(calls, request.user)})


@page
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    if request.method == "POST":
        RememberedApproval.objects.filter(user=request.user.pk, pk=pk).delete()
        messages.success(request, "That tool will ask you again.")
    return redirect("tools_app:inbox")


def _must_sign_in(request: HttpRequest, calls: list[Call]) -> bool:
    return any(call.is_waiting and decide.must_sign_in(call, request.user) for call in calls)


def _decide(request: HttpRequest, calls: list[Call], *, may_correct: bool = False) -> bool:
    """Apply the form's decision to each call that can take it. Returns False if what was typed has been refused."""
    form = DecisionForm(request.POST)
    if not form.is_valid():
        messages.error(request, " ".join(str(error) for errors in form.errors.values() for error in errors))
        return False
    decision, reason = form.cleaned_data["decision"], form.cleaned_data["reason"]
    for call in calls:
        changes = {}
        try:
            if decision == "approve":
                if may_correct:
                    changes = correcting.changes_in(request.POST, Card(call, request.user).editable())
                edits, remember = correcting.edits_seen(request.POST, call), form.cleaned_data["remember"]
                decide.approve(call, by=request.user, reason=reason, remember=remember, changes=changes, edits=edits)
            elif decision == "deny":
                decide.deny(call, by=request.user, reason=reason)
            else:
                decide.cancel(call, by=request.user, reason=reason)
        except Refusal as refusal:
            messages.error(request, f"{call.tool_id}: {refusal.detail}")
            if may_correct and correcting.was_typed_in(request.POST):
                return False
    return True


def _show_outcomes(ids: list[UUID]) -> HttpResponse:
    """The address names the calls, so the page shows them as they are stored, also after a reload or in another tab."""
    return redirect(f"{reverse('tools_app:inbox')}?decided={'.'.join(pk.hex for pk in ids)}")


def _ids(texts: list[str]) -> list[UUID]:
    try:
        return list(dict.fromkeys(UUID(text) for text in texts[:LISTED]))
    except ValueError:
        return []
