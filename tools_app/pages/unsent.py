"""Forms that can't be carried out because the login has lapsed or the CSRF token is stale.

Such a form is never carried out later by itself. The person gets its page again with what they typed, and presses the
button once more.
"""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.datastructures import MultiValueDict
from django.utils.http import escape_leading_slashes, url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.clickjacking import xframe_options_deny

from tools_app.definition import config

# A password is never kept. `input` and `edits` begin the names of an approver's corrections.
KEPT_FIELDS = ("call", "reason", "remember", "input", "edits", "name", "days", "username", "email")
MAX_KEPT_CHARS = 50_000
_KEY = "exulu_unsent"


def keep(request: HttpRequest, why: str) -> None:
    """Keep what was typed until its page is next shown. Django carries the session over a sign-in."""
    fields = {name: values for name, values in request.POST.lists() if name.partition(".")[0] in KEPT_FIELDS}
    if fields and len(str(fields)) <= MAX_KEPT_CHARS:
        request.session[_KEY] = {"path": request.path, "fields": fields}
    messages.warning(request, f"{why}, so nothing was done. Please try again.")


def typed(request: HttpRequest) -> MultiValueDict[str, str]:
    """What a page's form starts with: the entries that were just refused, or those that were kept for it."""
    if request.method == "POST":
        return MultiValueDict(dict(request.POST.lists()))
    is_for_this_page = request.session.get(_KEY, {}).get("path") == request.path
    return MultiValueDict(request.session.pop(_KEY)["fields"] if is_for_this_page else {})


@never_cache
@xframe_options_deny
def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """The view for `CSRF_FAILURE_VIEW`. Each sign-in makes the token stale in all the browser's other tabs."""
    match = request.resolver_match
    if match is None or not _is_from_our_page(request):
        return render(request, "tools_app/unsent.html", status=403)
    if match.url_name == "logout":
        if not request.user.is_authenticated:
            return _go_on(request, settings.LOGIN_URL)
        return render(request, "tools_app/sign_out.html", {"next": request.POST.get("next", "")})
    signed_in_as = None
    if request.user.is_authenticated:
        signed_in_as = request.user.get_username()
    if match.url_name == "login" and request.POST.get("username", "") == signed_in_as:
        return _go_on(request, settings.LOGIN_REDIRECT_URL)
    if match.url_name in ("login", "authorize") or getattr(match.func, "is_exulu_page", False):
        keep(request, "That page was out of date")
        return HttpResponseRedirect(escape_leading_slashes(request.get_full_path()))
    # Any other form, such as the admin's, may hold secrets. The browser's history keeps its entries, and we don't.
    return render(request, "tools_app/unsent.html", {"can_go_back": True}, status=403)


def _is_from_our_page(request: HttpRequest) -> bool:
    """Another site must not get to fill in our forms. Browsers send `Origin` with every form."""
    origin = request.headers.get("Origin")
    ours = (None, config.current().public_url, f"{request.scheme}://{request.get_host()}")
    return origin in ours and "csrfmiddlewaretoken" in request.POST


def _go_on(request: HttpRequest, default: str) -> HttpResponse:
    """Go to the form's `next` address, if Django's login would accept it."""
    url = request.POST.get("next", "")
    is_safe = url_has_allowed_host_and_scheme(url, {request.get_host()}, require_https=request.is_secure())
    return HttpResponseRedirect(url) if is_safe else redirect(default)
