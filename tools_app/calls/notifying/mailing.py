"""The mail that tells a reviewer that a call waits for them. It holds a link and no inputs."""

from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core import mail
from django.template.loader import render_to_string

from tools_app.calls.approving import decisions, demands
from tools_app.definition.config import page_url
from tools_app.models import Call, Delivery
from tools_app.models.fields import User
from tools_app.runtime import database


def reviewers_of(call: Call, **only: object) -> list[User]:
    """One for each address. A site that sends no mail has none."""
    if settings.EMAIL_BACKEND.endswith(".dummy.EmailBackend"):
        return []
    members = get_user_model()._default_manager.filter(groups__in=demands.groups_awaited(call), **only)
    members = members.exclude(exulu_owner__external_id__gt="")  # An application's own users never review.
    members = members.exclude(pk__in=[each.user for each in decisions.standing(call) if each.user])
    by_address = {_address(each): each for each in members if each.is_active and each.pk != call.user_id}
    return [member for address, member in by_address.items() if address]


def send(delivery: Delivery) -> str:
    """Returns what went wrong, if anything. A call that has been decided meanwhile needs no mail."""
    call = Call.objects.brief().filter(pk=str(delivery.call_id), version=delivery.state["version"]).first()
    reviewer = call and next(iter(reviewers_of(call, pk=delivery.reviewer_id)), None)
    if not (call and reviewer):
        return ""
    about = {"url": page_url("call", call.pk), "reasons": demands.reasons(call), "approvals": demands.progress(call)}
    body = render_to_string("tools_app/reviewer_mail.txt", {"call": call, **about})
    database.release()
    try:
        mail.send_mail(f"Approval needed: {call.tool_id} on {call.agent_id}", body, None, [_address(reviewer)])
    except Exception as error:  # Each backend has errors of its own, and their words may hold the address.
        return f"The mail server did not take the mail ({type(error).__name__})."
    return ""


def _address(user: Any) -> str:
    return str(getattr(user, user.get_email_field_name(), "") or "")
