"""The page behind a consent's `action.url`, and the one that the provider sends the browser back to."""

import secrets
from typing import Any, cast
from uuid import UUID

from authlib.common.urls import add_params_to_uri
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from tools_app.calls import consent
from tools_app.catalog import imported
from tools_app.credentials import attempts, connections, issuer, provider, scopes
from tools_app.definition import config
from tools_app.definition.config import page_url
from tools_app.definition.errors import Refusal
from tools_app.definition.oauth import OAuthConfig
from tools_app.definition.user_key import UserKey
from tools_app.models import ApplicationUser, Call, ConsentAttempt, Status
from tools_app.models.fields import User
from tools_app.pages import source_account, user_key
from tools_app.pages.approvals import Card, cards
from tools_app.pages.base import no_such_call, notice, open_page, page, to_login
from tools_app.people import origins
from tools_app.setup.sources import syncing

COOKIE = "exulu_consent"
DECLINED = ("access_denied", "user_denied")


@open_page
def consent_page(request: HttpRequest, call_id: UUID) -> HttpResponse:
    call = Call.objects.light().filter(pk=call_id).exclude(provider="").exclude(user=None).first()
    # An application's own user has no login here. Their application confirms afterwards who it was.
    if not (call and call.external_user_id):
        if not request.user.is_authenticated:
            return to_login(request)
        if call is None or call.user_id != request.user.pk:
            return no_such_call(request)
    credential = None
    if call.status == Status.AWAITING_AUTHORIZATION:
        credential = consent.credential_for(call)
    if isinstance(credential, UserKey):
        # Anybody may hold the link of an application's own user, and nothing here could confirm who typed a key.
        if call.external_user_id:
            return no_such_call(request)
        return user_key.ask(request, call, credential)
    if credential is None:
        if call.external_user_id:
            return notice(
                request, "Nothing to connect", "This request no longer waits for you. You can close this page."
            )
        return redirect("tools_app:call", call.pk)
    calls = [each for each in consent.waiting(call.user_id, call.provider) if consent.config_for(each)]
    configs = [each for one in [call, *calls] if (each := consent.to_ask_for(one))]
    if request.method != "POST":
        context = {
            "call": call,
            "cards": cards(
                Call.objects.filter(pk__in=[each.pk for each in calls]).order_by("created_at"), request.user
            ),
            "scopes": list(dict.fromkeys(scope for each in configs for scope in each.scopes)),
            "application": (owner := ApplicationUser.of(call.user)) and owner.application,
        }
        return render(request, "tools_app/consent.html", context)
    listed = [str(each.pk) for each in calls if str(each.pk) in request.POST.getlist("call") or each == call]
    if request.POST.get("decision") == "decline" and not call.external_user_id:
        attempt = ConsentAttempt(user=cast(Any, call.user), provider=call.provider, call_ids=listed)
        return _result(request, attempt, consent.declined(attempt), "declined")
    return _to_the_provider(request, call.user, configs, listed)


@page
def connect_source(request: HttpRequest, source_id: str) -> HttpResponse:
    """The button on a source's page in the admin."""
    if not source_account.may_sync(request.user):
        raise PermissionDenied
    if request.method == "POST":
        source = imported.source_of_provider(imported.provider_of(source_id))
        if source:
            client = imported.setup_for(source).oauth
            if client:
                return _to_the_provider(request, request.user, [client], [])
        messages.error(request, "The source has been changed meanwhile, and no account can be connected to it now.")
    return redirect(source_account.page_of(source_id))


def _to_the_provider(request: HttpRequest, user: User, configs: list[OAuthConfig], listed: list[str]) -> HttpResponse:
    browser = request.COOKIES.get(COOKIE) or secrets.token_urlsafe(32)
    try:
        url = attempts.begin(user, configs, listed, browser=browser, redirect_uri=page_url("oauth_callback"))
    except Refusal as refusal:
        return notice(request, "Not set up yet", refusal.detail, status=refusal.status)
    response = HttpResponseRedirect(url, status=303)
    path = reverse("tools_app:oauth_callback").removesuffix("callback")
    secure = config.current().public_url.startswith("https:")
    response.set_cookie(COOKIE, browser, attempts.LIFETIME, path=path, secure=secure, httponly=True, samesite="Lax")
    return response


@open_page
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    response = _callback(request)
    response["Referrer-Policy"] = "strict-origin"  # This page's address holds the code.
    return response


def _callback(request: HttpRequest) -> HttpResponse:
    attempt = attempts.find(state=request.GET.get("state", ""), browser=request.COOKIES.get(COOKIE, ""))
    owner = ApplicationUser.of(attempt.user) if attempt else None
    if attempt and not (owner or attempt.returned or request.user.is_authenticated):
        return to_login(request)  # The login lapsed while they were at the provider.
    if not (attempt and (owner or attempt.user_id == request.user.pk)):
        return _unusable(request)
    if not attempts.use_up(attempt):
        if owner:
            return _unusable(request)
        return _result(request, attempt, consent.Consequences(), "used")
    try:
        grant = attempts.exchange(attempt, request.GET.dict(), redirect_uri=page_url("oauth_callback"))
    except (provider.ProviderError, Refusal) as error:
        if isinstance(error, issuer.WrongIssuer) or request.GET.get("error") not in DECLINED:
            return _result(request, attempt, consent.Consequences(), "failed", error=error)
        done = consent.declined(attempt)
        if owner:
            return _back(owner, error="access_denied")
        return _result(request, attempt, done, "declined")
    if owner:
        return _back(owner, code=attempts.hold(attempt, grant))
    done = consent.given(attempt, grant)
    source = source_account.source_of(attempt)
    if source:
        client = connections.config_of(attempt.provider)
        if client:
            done.missing_scopes = list(scopes.missing(client, grant.scopes))
            if source_account.may_sync(request.user):
                syncing.begin(source.pk, user=request.user)
    return _result(request, attempt, done, "incomplete" if done.missing_scopes else "connected")


def _unusable(request: HttpRequest) -> HttpResponse:
    text = (
        "It was used already, has expired, or was started in another browser or by another user. "
        "Opening this page has changed nothing. If your chat still asks you to connect, open its link again."
    )
    return notice(request, "This sign-in can't be used", text, status=400)


def _back(owner: ApplicationUser, **params: str) -> HttpResponse:
    return HttpResponseRedirect(add_params_to_uri(owner.consent_return_url, params), status=303)


def _result(
    request: HttpRequest, attempt: ConsentAttempt, done: consent.Consequences, status: str, **context: Any
) -> HttpResponse:
    """Say how this visit ended, beside what is stored now. Another tab may have answered differently."""
    calls = list(Call.objects.brief().filter(pk__in=attempt.call_ids, user=attempt.user_id).order_by("created_at"))
    configs = [each for call in calls if (each := consent.config_for(call))]
    source = source_account.source_of(attempt)
    if source:
        configs = [each for each in [connections.config_of(attempt.provider)] if each]
        context |= {"source": source, "back": source_account.page_of(source.pk)}
    is_connected = bool(configs) and all(connections.usable(attempt.user_id, each) for each in configs)
    if status == "used":
        code = 400
    else:
        code = 502 if status == "failed" and not is_connected else 200
    if is_connected and status != "incomplete":
        context["was_connected_before"], status = status != "connected", "connected"
    if attempt.user_id == request.user.pk:
        context["cards"] = [Card(call, request.user) for call in calls]
    context["waiting"] = next((call for call in calls if call.status == Status.AWAITING_AUTHORIZATION), None)
    settings = config.current()
    popup = {
        "origins": [
            it for it in (settings.public_url, *settings.cors_origins, *origins.of_applications()) if it != "*"
        ],
        "message": {"type": "exulu:consent", "status": status, "provider": attempt.provider, "calls": attempt.call_ids},
    }
    context |= {"attempt": attempt, "done": done, "status": status, "popup": None}
    if code != 400 and not source:
        context["popup"] = popup
    return render(request, "tools_app/consent_result.html", context, status=code)
