"""What can act in a person's name: the apps that they have allowed, and their personal tokens."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import get_permission_codename, get_user_model
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from oauth2_provider.models import get_access_token_model, get_grant_model, get_refresh_token_model
from oauth2_provider.scopes import get_scopes_backend

from tools_app.models.fields import User
from tools_app.pages import unsent
from tools_app.pages.base import page
from tools_app.people import scopes, tokens


@page
def apps_page(request: HttpRequest) -> HttpResponse:
    allowed = _allowed_apps(request.user)
    if request.method == "POST":
        for application in allowed:
            if str(application.pk) == request.POST.get("application"):
                _withdraw(request.user, application)
                messages.success(request, f"{application} can no longer use your account.")
        return redirect("tools_app:apps")
    described = get_scopes_backend().get_all_scopes()
    apps = [(app, [described.get(name, name) for name in sorted(names)]) for app, names in allowed.items()]
    return render(request, "tools_app/apps.html", {"apps": apps})


def _allowed_apps(user: User) -> dict[Any, set[str]]:
    """The applications that hold a token of the user's, or can get one without asking, each with its scopes."""
    allowed: dict[Any, set[str]] = defaultdict(set)
    for model in get_access_token_model(), get_grant_model():
        current = model.objects.filter(user=user, expires__gt=timezone.now(), application__isnull=False)
        for each in current.select_related("application"):
            allowed[each.application].update(each.scope.split())
    renewable = get_refresh_token_model().objects.filter(user=user, revoked=None)
    for each in renewable.select_related("application", "access_token"):
        allowed[each.application].update(each.access_token.scope.split() if each.access_token else ())
    return allowed


@transaction.atomic
def _withdraw(user: User, application: Any) -> None:
    theirs = {"user": user, "application": application}
    get_grant_model().objects.filter(**theirs).delete()
    for token in get_refresh_token_model().objects.filter(**theirs, revoked=None):
        tokens.revoke(token)
    for token in get_access_token_model().objects.filter(**theirs):
        tokens.revoke(token)


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What it is for, such as “Nightly report”.")
    days = forms.IntegerField(label="Days until it expires", min_value=1, max_value=365, initial=30)


@page
def tokens_page(request: HttpRequest) -> HttpResponse:
    model = get_access_token_model()
    mine = model.objects.filter(user=request.user, application=None).select_related("exulu_name", "user")
    may_issue = request.user.has_perm(f"{model._meta.app_label}.{get_permission_codename('add', model._meta)}")
    if "revoke" in request.POST:
        for token in mine:
            if str(token.pk) == request.POST["revoke"]:
                tokens.revoke(token)
                messages.success(request, "That token no longer works.")
        return redirect("tools_app:tokens")
    form, issued, status = TokenForm(initial=unsent.typed(request).dict()), None, 200
    if request.method == "POST" and not may_issue:
        status = 403
    elif request.method == "POST":
        form = TokenForm(request.POST)
        issued = _issue(request.user, form, mine)
        if issued:
            form = TokenForm()
    context = {
        "tokens": [(token, tokens.state_of(token)) for token in mine.order_by("-created")],
        "form": form if may_issue else None,
        "issued": issued,
        "abilities": [scopes.DESCRIPTIONS[name] for name in scopes.DEFAULT],
    }
    return render(request, "tools_app/tokens.html", context, status=status)


@transaction.atomic
def _issue(user: User, form: TokenForm, mine: Any) -> str | None:
    """Issue the token unless its name is in use. That is why a form which is sent twice makes only one."""
    if not form.is_valid():
        return None
    get_user_model()._default_manager.select_for_update().get(pk=user.pk)  # The second request waits here.
    if mine.filter(exulu_name__name=form.cleaned_data["name"], expires__gt=timezone.now()).exists():
        form.add_error("name", "You have a token of this name already. If you didn't copy it, revoke it first.")
        return None
    return tokens.issue(user, **form.cleaned_data)
