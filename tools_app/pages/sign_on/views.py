import logging

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render, resolve_url
from django.urls import reverse
from django.utils.encoding import iri_to_uri
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.views.decorators.http import require_GET

from tools_app.credentials.provider import ProviderError, quoted
from tools_app.definition import config
from tools_app.definition.errors import Refusal, Unauthenticated
from tools_app.pages.base import notice, open_page, page
from tools_app.pages.sign_on import attempts, sessions
from tools_app.pages.sign_on.attempts import Attempt
from tools_app.people.sign_on import links, people, provider, setup, statements

logger = logging.getLogger(__name__)


@open_page
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    if not setup.is_on():
        return _not_set_up(request)
    url = request.GET.get("next", "")
    is_safe = url.isprintable() and all(  # Encoding may make it longer than Django's limit, which fits a cookie.
        url_has_allowed_host_and_scheme(each, {request.get_host()}, require_https=request.is_secure())
        for each in (url, iri_to_uri(url))
    )
    return _to_provider(request, Attempt(next=url if is_safe else _home()))


@page
def account(request: HttpRequest) -> HttpResponse:
    """Shows who the user is at the provider. Only its form links an account, so no other site can start that."""
    if not setup.is_on():
        return _not_set_up(request)
    if request.method == "POST":
        return _to_provider(request, Attempt(next=request.path, linking=str(request.user.pk)))
    identity = people.identity_of(request.user)
    context = {
        "identity": identity if identity and identity.issuer == setup.issuer() else None,
        "max_days": config.current().oidc_max_days,
    }
    return render(request, "tools_app/sign_on.html", context)


@open_page
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    if not setup.is_on():
        return _not_set_up(request)
    attempt = attempts.find(request.GET.get("state", ""), request)
    if attempt is None:
        text = "This sign-in is finished, is out of date, or was begun in another browser. It also needs cookies."
        return _failed(request, Attempt(next=_home()), text, status=400)
    try:
        _finish(request, attempt)
        response: HttpResponse = HttpResponseRedirect(attempt.next)
    except Refusal as refusal:
        response = _failed(request, attempt, refusal.detail, status=403)
    except ProviderError as error:
        response = _failed(request, attempt, str(error), status=502)
    attempts.forget(attempt.state, response)
    return response


@open_page
def by_link(request: HttpRequest) -> HttpResponse:
    """Only the button uses the link up, since chat programs fetch the links that are pasted into them."""
    key = request.GET.get("key", "")
    user = links.user_of(key)
    if user and request.method != "POST":
        lead = f"This link signs you in as {user.get_username()}, once, for {sessions.LINK_HOURS} hours."
        return render(request, "tools_app/form.html", {"title": "Sign in", "lead": lead, "button": "Sign in"})
    if not (user and links.use_up(key)):
        return notice(request, "This link no longer works", "It has been used, or has expired.", status=404)
    sessions.begin(request, user, by_link=True)
    logger.warning("User %s signed in with a one-time link.", user.pk)
    return redirect(_home())


def _to_provider(request: HttpRequest, attempt: Attempt) -> HttpResponse:
    try:
        url = provider.authorization_url(
            redirect_uri=_redirect_uri(), state=attempt.state, nonce=attempt.nonce, verifier=attempt.verifier
        )
    except ProviderError as error:
        return _failed(request, attempt, str(error), status=502)
    attempts.keep(attempt, request, response := HttpResponseRedirect(url))
    return response


def _finish(request: HttpRequest, attempt: Attempt) -> None:
    reply = request.GET
    if attempt.linking and attempt.linking != str(request.user.pk):
        raise Unauthenticated("You are no longer signed in to the account that was to be linked.")
    if "iss" in reply and reply["iss"] != provider.published().issuer:  # RFC 9207
        raise Unauthenticated("The reply is from another issuer than our provider.")
    if "error" in reply or not reply.get("code"):
        said = quoted(f"{reply.get('error', 'nothing')} {reply.get('error_description', '')}")
        raise Unauthenticated(f"The provider did not sign you in. It said: {said}")
    statement = statements.from_code(
        reply["code"], redirect_uri=_redirect_uri(), verifier=attempt.verifier, nonce=attempt.nonce
    )
    if attempt.linking:
        people.link(request.user, statement.subject)
        name = statement.username or statement.email or statement.subject
        messages.success(request, f"Your account is linked to {quoted(name)} at the provider.")
    sessions.begin(request, people.sign_in(statement))
    if statement.has_too_many_groups:
        advice = "An administrator can have it name only those that are used here."
        messages.warning(request, f"You are in too many groups for the provider to name, so none counts. {advice}")
    elif statement.groups is None:
        advice = f"If you are in some, ask an administrator about the claim “{config.current().oidc_groups_claim}”."
        messages.warning(request, f"The provider named no groups for you, so none counts. {advice}")


def _failed(request: HttpRequest, attempt: Attempt, text: str, *, status: int) -> HttpResponse:
    logger.warning("A sign-on failed: %r", text)
    start_again = f"{config.page_url('sign_on_start')}?{urlencode({'next': attempt.next})}"
    context = {
        "title": "Your account was not linked" if attempt.linking else "Single sign-on didn't work",
        "text": text,
        "again": reverse("tools_app:sign_on") if attempt.linking else start_again,
        "is_the_providers_fault": status == 502,
    }
    return render(request, "tools_app/sign_on_failed.html", context, status=status)


def _not_set_up(request: HttpRequest) -> HttpResponse:
    return notice(request, "No single sign-on", "Single sign-on is not set up on this site.", status=404)


def _redirect_uri() -> str:
    return config.page_url("sign_on_callback")


def _home() -> str:
    is_djangos_default = settings.LOGIN_REDIRECT_URL == "/accounts/profile/"  # Few projects have that page.
    return resolve_url("tools_app:inbox" if is_djangos_default else settings.LOGIN_REDIRECT_URL)
