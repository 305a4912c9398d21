"""Signing in and out, and changing or resetting a password. These are Django's own views, in our pages' style."""

from collections.abc import Iterator
from typing import Any

from axes.utils import reset as lift_lock_out
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import forms, views
from django.core.cache import cache
from django.db import transaction
from django.forms import BooleanField
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.generic import TemplateView

from tools_app.models import ApplicationUser
from tools_app.pages import unsent
from tools_app.pages.base import View, notice, open_page, page
from tools_app.people import revoking

SECONDS_BETWEEN_MAILS = 60


class Login(views.LoginView):
    template_name = "tools_app/login.html"

    def get_initial(self) -> dict[str, Any]:
        return unsent.typed(self.request).dict()


class Logout(views.LogoutView):
    http_method_names = ["get", "post", "options"]
    template_name = "tools_app/sign_out.html"


class ResetForm(forms.PasswordResetForm):
    def get_users(self, email: str) -> Iterator[Any]:
        """An application's users never sign in here. Nobody gets a flood of mail, however often the form is sent."""
        for user in super().get_users(email):
            key = f"exulu:reset:{user.pk}:{user.get_session_auth_hash()}"
            if ApplicationUser.of(user) is None and cache.add(key, True, SECONDS_BETWEEN_MAILS):
                yield user


class Reset(views.PasswordResetView):
    form_class = ResetForm
    template_name = "tools_app/form.html"
    email_template_name = "tools_app/reset_mail.txt"
    subject_template_name = "tools_app/reset_subject.txt"
    extra_context = {"lead": "We will mail you a link to choose a new one.", "button": "Send the link"}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if settings.EMAIL_BACKEND.endswith(".dummy.EmailBackend"):
            return notice(
                request, "Password reset", "This site sends no mail. Ask an administrator for a new password."
            )
        self.extra_email_context = {
            "public_url": settings.EXULU_PUBLIC_URL
        }  # The request's host has no say in the link.
        return super().dispatch(request, *args, **kwargs)

    def get_initial(self) -> dict[str, Any]:
        return unsent.typed(self.request).dict()


class ChooseNew(views.PasswordResetConfirmView):
    template_name = "tools_app/choose_password.html"

    def form_valid(self, form: Any) -> HttpResponse:
        with transaction.atomic():  # The password and the end of the tokens are stored together.
            response = super().form_valid(form)
        lift_lock_out(username=form.user.get_username())
        return response


class ChangeForm(forms.PasswordChangeForm):
    revoke = BooleanField(
        label="Revoke my tokens and apps",
        label_suffix="",
        required=False,
        initial=True,
        help_text="Untick this only if nobody else can have used your old password.",
    )

    @transaction.atomic
    def save(self, commit: bool = True) -> Any:
        if not self.cleaned_data["revoke"]:
            revoking.spare_at_next_password(self.user)
        return super().save(commit)


class Change(views.PasswordChangeView):
    form_class = ChangeForm
    template_name = "tools_app/form.html"
    extra_context = {"button": "Change it"}

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if not request.user.has_usable_password():
            return notice(request, "No password to change", "Your account has no password. You sign in without one.")
        return super().dispatch(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        if form.cleaned_data["revoke"]:
            messages.success(self.request, "Your tokens and apps are revoked.")
        else:
            messages.success(self.request, "Your tokens and apps go on working.")
        return super().form_valid(form)


def _done(title: str, text: str, **context: bool) -> View:
    shown = {"title": title, "text": text, **context}
    return TemplateView.as_view(template_name="tools_app/notice.html", extra_context=shown)


change_password = page(Change.as_view())
_changed = _done("Password changed", "You are signed out everywhere else.")
_mailed = _done("Check your mail", "If an account has that address, a link is on its way. It works for an hour.")
_chosen = _done("Password set", "You can sign in with it now. Your tokens and apps are revoked.", offers_sign_in=True)

urlpatterns = [
    path("login/", Login.as_view(), name="login"),
    path("logout/", Logout.as_view(), name="logout"),
    path("password_change/", change_password, name="password_change"),
    path("password_change/done/", page(_changed), name="password_change_done"),
    path("password_reset/", open_page(Reset.as_view()), name="password_reset"),
    path("password_reset/done/", open_page(_mailed), name="password_reset_done"),
    path("reset/<uidb64>/<token>/", open_page(ChooseNew.as_view()), name="password_reset_confirm"),
    path("reset/done/", open_page(_chosen), name="password_reset_complete"),
]
