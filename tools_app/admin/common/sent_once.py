"""Saving a form once, however often the browser sends it: after a double click, a reload or a lost reply."""

import functools
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from tools_app.admin.common.own_pages import SecretPage
from tools_app.definition.errors import Forbidden
from tools_app.models import SentForm, changes

REMEMBERED_FOR = timedelta(days=7)

_TOKEN = "csrfmiddlewaretoken"
_FIRST_TOKEN = "exulu_page"  # admin_forms.js keeps the page's own token here when it replaces it with a current one.


def guard(view: Callable[..., HttpResponse], site: Any) -> Callable[..., HttpResponse]:
    """Make what `view` saves one change in the history, and answer a repeat with the page that followed the first."""

    @functools.wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method != "POST" or not site.has_permission(request):
            return view(request, *args, **kwargs)
        try:
            with changes.through(changes.Door.ADMIN), changes.making(request.user):
                return _once(request, functools.partial(view, request, *args, **kwargs))
        except Forbidden as refusal:
            raise PermissionDenied(refusal.detail) from None

    return guarded


def _once(request: HttpRequest, respond: Callable[[], HttpResponse]) -> HttpResponse:
    digest = digest_of(request)
    if not digest:
        return respond()
    sent, is_new = SentForm.objects.get_or_create(digest=digest)  # A second request waits here for the first.
    if not is_new:
        return _repeat(request, sent)
    response = respond()
    _remember(sent, response)
    return response


def digest_of(request: HttpRequest) -> str:
    """What identifies this form with these entries. Django masks the CSRF token anew for each page that it renders."""
    page = request.POST.get(_FIRST_TOKEN) or request.POST.get(_TOKEN)
    if not page:
        return ""
    entries = [(name, values) for name, values in request.POST.lists() if name not in {_TOKEN, _FIRST_TOKEN}]
    whole = ascii((request.user.pk, request.path, page, entries))
    return salted_hmac(__name__, whole, algorithm="sha256").hexdigest()  # It is keyed, since an entry may be a secret.


def _remember(sent: SentForm, response: HttpResponse) -> None:
    if isinstance(response, SecretPage):
        sent.next_page, sent.showed_a_secret = response.next_page, True
    elif isinstance(response, HttpResponseRedirect):
        sent.next_page = response.url
    else:  # The form was refused, so it may be sent again.
        sent.delete()
        return
    sent.save()
    expired = SentForm.objects.filter(sent_at__lt=timezone.now() - REMEMBERED_FOR).select_for_update(skip_locked=True)
    SentForm.objects.filter(pk__in=list(expired.values_list("pk", flat=True)[:100])).delete()


def _repeat(request: HttpRequest, sent: SentForm) -> HttpResponse:
    if sent.showed_a_secret:
        why = "A secret or token is shown only once. If you didn't copy it, make another."
        messages.warning(request, f"That was done already, and was not done again. {why}")
    else:
        messages.info(request, "That was done already, and was not done again.")
    return HttpResponseRedirect(sent.next_page)
