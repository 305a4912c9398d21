"""The page that erases a person from the record."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from tools_app.admin.common import own_pages
from tools_app.audit import erasure
from tools_app.definition.errors import NotFound, Refusal
from tools_app.models import ApplicationUser, Conversation


class Confirmation(forms.Form):
    username = forms.CharField(label="Type the username to confirm", widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, data: Any, *, name: str) -> None:
        super().__init__(data)
        self.name = name

    def clean_username(self) -> str:
        if self.cleaned_data["username"] != self.name:
            raise ValidationError(f"That isn't {self.name}. Nothing was erased.")
        return self.name


def respond(owner: Any, request: HttpRequest, key: str) -> HttpResponse:
    """The address holds the user's key, so a stale page can't erase somebody who has taken the name since."""
    options = get_user_model()._meta
    if not request.user.has_perm(f"{options.app_label}.delete_{options.model_name}"):
        raise PermissionDenied
    back = _users_url(owner.admin_site)
    try:
        person = _person(key)
    except NotFound as refusal:
        messages.warning(request, refusal.detail)
        return redirect(back)
    form, problem = Confirmation(request.POST or None, name=person.name), ""
    try:
        erasure.require_permission(person, request.user)
        if form.is_valid():
            report = erasure.erase(person, by=request.user)
            messages.success(request, f"The person is erased. {report}")
            for note in report.notes:
                messages.warning(request, note)
            return redirect(back)
    except Refusal as refusal:
        problem = refusal.detail
    calls = person.calls()
    counts: dict[str, Any] = {
        "calls": calls.count(),
        "unfinished": calls.unfinished().count(),
        "conversations": Conversation.objects.filter(user=person.user).count(),
        "files": person.files().count(),
    }
    shown: dict[str, Any] = {
        "form": None if problem else form,
        "button": "" if problem else "Erase for good",
        "problem": problem,
    }
    title = f"Erase {ApplicationUser.name_of(person.user)}"
    model = get_user_model()
    if owner.admin_site.is_registered(model):  # The page belongs under the user's own.
        owner = owner.admin_site.get_model_admin(model)
        back = own_pages.url_of(owner, "change", key)
        shown["under"] = [(person.name, back)]
    return own_pages.render(owner, request, "erase", title, person=person, back=back, **counts, **shown)


def _person(key: str) -> erasure.Person:
    try:
        return erasure.Person.of(get_user_model()._default_manager.get(pk=key))
    except (get_user_model().DoesNotExist, ValueError, ValidationError):
        raise NotFound(
            "There is no such user. They may have been erased already. "
            "If they were only deleted, `exulu erase USERNAME` removes what was kept."
        ) from None


def _users_url(site: Any) -> str:
    model = get_user_model()
    if site.is_registered(model):
        return own_pages.url_of(site.get_model_admin(model), "changelist")
    return reverse(f"{site.name}:index")
