import functools
from collections.abc import Callable

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.clickjacking import xframe_options_deny
from django.views.decorators.csrf import csrf_protect

from tools_app.pages import unsent

View = Callable[..., HttpResponseBase]


def open_page(view: View) -> View:
    """A page that needs no login. A click may move money, so its guards don't rely on the project's middleware."""
    guarded = login_not_required(transaction.non_atomic_requests(never_cache(xframe_options_deny(csrf_protect(view)))))
    vars(guarded)["is_exulu_page"] = True  # This tells `unsent.csrf_failure` that a GET shows the form again.
    return guarded


def page(view: View) -> View:
    """A page for somebody who is signed in."""

    @functools.wraps(view)
    def signed_in(request: HttpRequest, *args: object, **kwargs: object) -> HttpResponseBase:
        if request.user.is_authenticated:
            return view(request, *args, **kwargs)
        return to_login(request)

    return open_page(signed_in)


def to_login(request: HttpRequest) -> HttpResponse:
    """Ask for a sign-in, and then come back to this page with what was typed on it."""
    if request.method == "POST":
        unsent.keep(request, "You were signed out")
    return redirect_to_login(request.get_full_path())


def to_sign_on(request: HttpRequest) -> HttpResponse:
    """Lead through the provider, and then back to this page with what was typed on it."""
    unsent.keep(request, "You had to sign in again first")
    return redirect_to_login(request.get_full_path(), "tools_app:sign_on_start")


def notice(request: HttpRequest, title: str, text: str, *, status: int = 200) -> HttpResponse:
    return render(request, "tools_app/notice.html", {"title": title, "text": text}, status=status)


def no_such_call(request: HttpRequest) -> HttpResponse:
    return render(request, "tools_app/no_such_call.html", status=404)
