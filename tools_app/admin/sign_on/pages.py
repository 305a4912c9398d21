from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import get_permission_codename, get_user_model
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from tools_app.admin.common import own_pages
from tools_app.admin.common.model_admin import STYLES, SavingAdmin
from tools_app.definition.errors import Conflict
from tools_app.models import Identity
from tools_app.people.sign_on import people, setup, statements

_USERNAME = f"user__{get_user_model().USERNAME_FIELD}"


class LinkForm(forms.Form):
    user = forms.CharField(help_text="The username of the account here.")
    subject = forms.CharField(
        max_length=statements.MAX_SUBJECT_CHARS,
        help_text="The provider's id for the person, its claim “sub”. They see it if their sign-in is turned away.",
    )

    def clean_user(self) -> Any:
        model = get_user_model()
        user = model._default_manager.filter(**{model.USERNAME_FIELD: self.cleaned_data["user"]}).first()
        if user:
            return user
        raise ValidationError("No user has this name.")


@admin.register(Identity)
class IdentityAdmin(SavingAdmin):
    list_display = ("user", "subject", "state", "vouched_at")
    list_select_related = ("user",)
    search_fields = (_USERNAME, "subject")
    ordering = (_USERNAME,)
    actions = None
    fields = readonly_fields = ("user", "issuer", "subject", "state", "vouched_at", "named", "given")

    class Media:
        css = STYLES

    def has_module_permission(self, request: HttpRequest) -> bool:
        return setup.is_on() and super().has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        """Whoever can link an account can enter it, with all its rights, groups and connections."""
        return setup.is_on() and request.user.is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Django also asks this before it deletes a user. Unlinking oneself would escape the provider's say."""
        users = get_user_model()._meta
        may_delete_users = request.user.has_perm(f"{users.app_label}.{get_permission_codename('delete', users)}")
        return request.user.is_superuser or (may_delete_users and getattr(obj, "user_id", None) != request.user.pk)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": "Sign-on identities"})

    @admin.display(description="State")
    def state(self, identity: Identity) -> str:
        tint = "expired"
        if identity.issuer != setup.issuer():
            label = "Former provider"
        elif not identity.user.is_active:
            label = "User deactivated"
        elif people.has_lapsed(identity.user):
            label = "Must sign in again"
        else:
            label = "Active"
            tint = "ready"
        return format_html('<span class="exulu-badge exulu-{}">{}</span>', tint, label)

    @admin.display(description="Groups at the provider")
    def named(self, identity: Identity) -> str:
        return ", ".join(identity.named_groups) or "None"

    @admin.display(description="Groups given here for those")
    def given(self, identity: Identity) -> str:
        return ", ".join(sorted(group.name for group in identity.given_groups.all())) or "None"

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form, back = LinkForm(request.POST if request.method == "POST" else None), own_pages.url_of(self, "changelist")
        if form.is_valid():
            try:
                identity = people.link(**form.cleaned_data)
            except Conflict as refusal:
                form.add_error(None, refusal.detail)
            else:
                messages.success(request, f"{identity.user.get_username()} can now use single sign-on.")
                return redirect(back)
        lead = "The person at the provider will be able to sign in to this account, with all that it may do."
        return own_pages.render(self, request, "ask", "Link an account", form=form, lead=lead, button="Link", back=back)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        identity, back = self.get_object(request, object_id), own_pages.url_of(self, "changelist")
        if not self.has_delete_permission(request, identity):
            raise PermissionDenied
        if identity is None:
            messages.info(request, "That account is not linked.")
            return redirect(back)
        name = identity.user.get_username()
        if request.method == "POST":
            people.unlink(identity)
            messages.success(request, f"Unlinked {name}.")
            return redirect(back)
        lead = (
            "The account stays, but loses its tokens, its sign-on sessions and the groups that came from the provider. "
            "To keep the person out, deactivate the user instead."
        )
        return own_pages.render(self, request, "ask", f"Unlink {name}?", lead=lead, button="Unlink", back=back)
