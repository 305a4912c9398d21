"""A source's own page, and its buttons. It shows what is stored, and never waits for the source."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_variables

from tools_app.admin.common import own_pages
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.forms import digest
from tools_app.admin.sources import tool_lists
from tools_app.calls import consent
from tools_app.catalog import imported
from tools_app.credentials import connections
from tools_app.definition.errors import Conflict, Forbidden, InvalidInputs, Refusal
from tools_app.models import Agent, Source, SourceState
from tools_app.models.source import Auth, Health
from tools_app.setup.history import sentences
from tools_app.setup.sources import accepting, syncing
from tools_app.sources.base import Endpoint

AGENTS_SHOWN = 8

_ENDPOINTS = {
    "issuer": "Provider",
    "authorization_url": "Users sign in at",
    "token_url": "Tokens come from",
    "registration_url": "We register at",
    "revocation_url": "Tokens are revoked at",
    "resource": "Tokens are for",
    "scopes": "Scopes",
    "client_auth": "Clients identify themselves by",
    "names_itself": "Its replies name the provider",
}


def view(owner: Any, request: HttpRequest, object_id: str) -> HttpResponse:
    if not owner.has_view_or_change_permission(request):
        raise PermissionDenied
    source = owner.get_object(request, unquote(object_id))
    if source is None or not hasattr(source, "state"):
        raise Http404("There is no such source. It may have been deleted.")
    may_change = owner.has_change_permission(request, source)
    if request.method == "POST":
        if not may_change:
            raise PermissionDenied
        return _press(request, source)
    if "is_syncing" in request.GET:  # admin_source.js asks, to load the page again when the sync has ended.
        return JsonResponse({"is_syncing": source.state.is_syncing})
    key = request.GET.get("inputs")
    if key:
        return own_pages.render(owner, request, "source/inputs", source.pk, **tool_lists.inputs_of(source, key))
    only = tool_lists.Narrowing(*(request.GET.get(name, "") for name in ("q", "tag", "method")))
    shown = tool_lists.context(source, request.GET.get("show", ""), only, request.GET.get("p"))
    shown["barred"] = sorted(set(source.state.other_origins) - Endpoint.of(source).origins)
    shown |= {"source": source, "state": source.state, "may_change": may_change, **_sign_in(request, source)}
    if shown["counts"]["accepted"] and Editor(request.user).may_view:
        may_open = request.user.has_perm("tools_app.change_agent")
        shown |= {"leads_on": True, "agents": Agent.objects.only("name")[:AGENTS_SHOWN] if may_open else ()}
    return own_pages.render(owner, request, "source/overview", source.pk, **shown)


def sync(request: HttpRequest, source: Source) -> None:
    if not syncing.begin(source.pk, user=request.user):
        messages.warning(request, "An earlier sync is still under way. When it has ended, press “Sync now”.")


def _sign_in(request: HttpRequest, source: Source) -> dict[str, Any]:
    setup = imported.setup_for(source)
    credential = setup.oauth or setup.user_key
    return {
        "setup": setup,
        "place": digest(credential.bound_to) if credential else "",
        "is_connected": bool(credential and connections.usable(request.user.pk, credential)),
        "wants_a_sign_in": source.auth == Auth.NONE and source.state.health == Health.NEEDS_SIGN_IN,
        "endpoints": _endpoints(source.state),
        "sign_in_key": accepting.sign_in_key(source.state),
    }


def _endpoints(state: SourceState) -> list[tuple[str, str | None, str]]:
    """Each one's label, its accepted value if another is proposed, and its newest value."""

    def text(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return (" ".join(map(str, value)) if isinstance(value, list) else str(value or "")) or "none"

    old, new = state.sign_in or {}, state.proposed_sign_in or state.sign_in or {}
    lines = []
    for name in dict.fromkeys([*_ENDPOINTS, *old, *new]):
        if old.get(name) or new.get(name):
            was = None
            if old and old.get(name) != new.get(name):
                was = text(old.get(name))
            lines.append((_ENDPOINTS.get(name, name), was, text(new.get(name))))
    return lines


def _press(request: HttpRequest, source: Source) -> HttpResponse:
    action = _BUTTONS.get(request.POST.get("do", ""))
    if not action:
        raise BadRequest("The page has no such button.")
    try:
        action(request, source)
    except Forbidden:
        raise PermissionDenied from None
    except InvalidInputs as refusal:
        messages.error(request, refusal.errors[0]["message"])
    except Refusal as refusal:
        messages.error(request, refusal.detail)
    return redirect(request.get_full_path())


def _chosen(request: HttpRequest, source: Source) -> list[int]:
    """The keys of the ticked proposals, or of all in the list if that is still the one that the page showed."""
    if request.POST["do"].endswith("-all"):
        listed = "waiting"
        if request.POST.get("list") == "declined":
            listed = "declined"
        only = tool_lists.Narrowing(*(request.POST.get(name, "") for name in ("words", "tag", "method")))
        keys = tool_lists.keys(source, listed, only)
        is_stale = digest(keys) != request.POST.get("seen")
    else:
        ticked = set(request.POST.getlist("proposal"))
        if not ticked:
            raise Conflict("Tick some tools first.")
        keys = [key for key in source.proposals.values_list("pk", flat=True) if str(key) in ticked]
        is_stale = len(keys) != len(ticked)
    if is_stale:
        raise Conflict("The list has changed since you opened the page, so nothing was done. Look at it again.")
    return keys


def _accept(request: HttpRequest, source: Source) -> None:
    taken = accepting.accept(source, _chosen(request, source), by=request.user)
    counts = accepting.counts(each.difference for each in taken)
    messages.success(request, f"Accepted: {sentences.counted(counts) or 'nothing'}.")


def _decline(request: HttpRequest, source: Source) -> None:
    count = accepting.decline(source, _chosen(request, source))
    messages.success(request, f"Declined {count}. Models go on seeing what was accepted before.")


def _accept_sign_in(request: HttpRequest, source: Source) -> None:
    if accepting.accept_sign_in(source, request.POST.get("seen", ""), by=request.user):
        messages.success(request, "The sign-in is accepted.")
        sync(request, source)


@sensitive_variables()
def _save_key(request: HttpRequest, source: Source) -> None:
    credential = imported.setup_for(source).user_key
    if credential is None or request.POST.get("place") != digest(credential.bound_to):
        raise Conflict("Somebody has changed where the key is sent, so it was not saved. Look again.")
    consent.key_given(request.user.pk, credential, request.POST.get("key", ""))
    messages.success(request, "Your key is saved.")
    sync(request, source)


_BUTTONS: dict[str, Callable[[HttpRequest, Source], None]] = {
    "sync": sync,
    "accept": _accept,
    "accept-all": _accept,
    "decline": _decline,
    "decline-all": _decline,
    "accept-sign-in": _accept_sign_in,
    "save-key": _save_key,
}
