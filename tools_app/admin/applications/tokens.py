"""Listing, revoking and issuing tokens. No page shows a stored token or its hash."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import capfirst, pluralize
from django.utils.html import format_html
from oauth2_provider import admin as stock
from oauth2_provider.models import get_access_token_model, get_refresh_token_model

from tools_app.admin.common import own_pages
from tools_app.admin.common.forms import refuse_ambiguous_numbers
from tools_app.admin.common.model_admin import STYLES, SavingAdmin, replaces_stock_admin
from tools_app.models import ApplicationUser
from tools_app.people import scopes, tokens

_RELATED: tuple[str, ...] = ("application", "user__exulu_owner__application")
_SEARCHED: tuple[str, ...] = ("application__name", *stock.USER_SEARCH_FIELDS)


class PersonalTokenForm(forms.Form):
    name = forms.CharField(max_length=100, required=False, help_text="What it is for, such as “Nightly report”.")
    user = forms.CharField(help_text="The username of the person that it acts as.")
    scopes = forms.MultipleChoiceField(
        label="It may",
        choices=[(name, f"{scopes.DESCRIPTIONS[name]} ({name})") for name in scopes.PERSONAL],
        initial=list(scopes.DEFAULT),
        widget=forms.CheckboxSelectMultiple,
        help_text="Keep a token that may approve away from models, or they could approve their own calls.",
    )
    days = forms.IntegerField(label="Days until it expires", min_value=1, max_value=3650, initial=30)

    def __init__(self, data: Any, *, by: Any) -> None:
        super().__init__(data, initial={"user": by.get_username()})
        if not by.is_superuser:  # Whoever holds a token can do all that its user can.
            self.fields["user"].disabled = True
            self.fields["user"].help_text = "Only a superuser can issue a token for somebody else."

    def clean(self) -> None:
        refuse_ambiguous_numbers(self)

    def clean_user(self) -> Any:
        model = get_user_model()
        user = model._default_manager.filter(**{model.USERNAME_FIELD: self.cleaned_data["user"]}).first()
        if not (user and user.is_active):
            raise ValidationError("No active user has this name.")
        return user


class TokenAdmin(SavingAdmin):
    list_display_links = None
    list_filter = ("application",)
    list_select_related = _RELATED
    search_fields = _SEARCHED
    ordering = ("-pk",)
    actions = ("revoke",)
    fields = ("user", "application", "created")

    class Media:
        css = STYLES

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_actions(self, request: HttpRequest) -> Any:
        return {name: action for name, action in super().get_actions(request).items() if name == "revoke"}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": capfirst(str(self.opts.verbose_name_plural))})

    @admin.display(description="User", ordering="user")
    def whose(self, token: Any) -> str:
        if token.user:
            return ApplicationUser.name_of(token.user)
        return f"{token.application} itself"

    @admin.display(description="Name or application", ordering="application__name")
    def holder(self, token: Any) -> str:
        return str(token.application or getattr(token, "exulu_name", "Personal token"))

    @admin.action(description="Revoke selected tokens", permissions=["delete"])
    def revoke(self, request: HttpRequest, queryset: Any) -> None:
        chosen = list(queryset)
        for token in chosen:
            tokens.revoke(token)
        messages.success(request, f"Revoked {len(chosen)} token{pluralize(len(chosen))}.")

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        tokens.revoke(obj)


@replaces_stock_admin(get_access_token_model(), stock.AccessTokenAdmin)
class AccessTokenAdmin(TokenAdmin):
    list_display = ("whose", "holder", "state", "scope", "expires", "created")
    list_select_related = (*_RELATED, "exulu_name", "user__exulu_identity")
    search_fields = (*_SEARCHED, "exulu_name__name")

    @admin.display(description="State", ordering="expires")
    def state(self, token: Any) -> str:
        label = tokens.state_of(token)
        tint = "ready" if label == tokens.ACTIVE else "expired"
        return format_html('<span class="exulu-badge exulu-{}">{}</span>', tint, label)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = PersonalTokenForm(request.POST if request.method == "POST" else None, by=request.user)
        shown: dict[str, Any] = {"back": own_pages.url_of(self, "changelist")}
        if form.is_valid():
            user, text = form.cleaned_data["user"], tokens.issue(**form.cleaned_data)
            shown |= {"values": [("Token", text)], "once": "token", "lead": "Send it as “Authorization: Bearer …”."}
            return own_pages.show_once(self, request, f"Token for {user.get_username()}", **shown)
        shown |= {"form": form, "button": "Issue token", "lead": "For a script or a client that acts as one person."}
        return own_pages.render(self, request, "ask", "Issue a personal token", **shown)


@replaces_stock_admin(get_refresh_token_model(), stock.RefreshTokenAdmin)
class RefreshTokenAdmin(TokenAdmin):
    list_display = ("whose", "holder", "created")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).filter(revoked=None)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False
