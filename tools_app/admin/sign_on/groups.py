"""Django's page for a group, with the provider's group that it follows."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from tools_app.admin.common import own_pages
from tools_app.admin.common.forms import ModelForm
from tools_app.admin.common.model_admin import LockingAdmin, replaces_stock_admin, with_arguments
from tools_app.admin.history.pages import HistoryOnly
from tools_app.definition.errors import Forbidden
from tools_app.models import GroupLink
from tools_app.models.fields import User
from tools_app.models.identity import MAX_GROUP_CHARS
from tools_app.people.sign_on import groups, setup


class GroupForm(ModelForm):
    from_provider = forms.CharField(
        label="Follows the provider's group",
        required=False,
        max_length=MAX_GROUP_CHARS,
        show_hidden_initial=True,  # A page that was opened before a colleague changed the link doesn't change it back.
        widget=forms.TextInput({"class": "vTextField", "autocomplete": "off"}),
        help_text="Its exact name at the sign-on provider. Its members join this group at their next sign-in, so name "
        "only one that not everybody can make or join there. Leave this empty to fill the group by hand alone.",
    )

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user = user
        self.initial["from_provider"] = groups.followed_by(self.instance)

    def clean_from_provider(self) -> str:
        if "from_provider" in self.changed_data:
            return str(self.cleaned_data["from_provider"])
        return str(self.initial["from_provider"])

    def clean(self) -> dict[str, Any] | None:
        name = self.cleaned_data.get("from_provider", "")
        added = set(self.cleaned_data.get("permissions", ())) - set(self.initial.get("permissions", ()))
        try:
            if name != self.initial["from_provider"]:
                groups.require_may_link(self.user, self.instance, name)
            if added:
                groups.require_may_add_permissions(self.user, name)
        except Forbidden as refusal:
            self.add_error("from_provider", refusal.detail)
        return super().clean()


@replaces_stock_admin(Group, stock.GroupAdmin)
class GroupAdmin(LockingAdmin, stock.GroupAdmin):
    form = GroupForm
    change_form_template = "admin/tools_app/group/change_form.html"
    delete_confirmation_template = "admin/delete_confirmation.html"  # Ours would load the form script twice.

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("exulu_link")

    def get_list_display(self, request: HttpRequest) -> Any:
        if setup.is_on():
            return ("name", "follows")
        return ("name",)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        is_linked = obj and groups.followed_by(obj)
        if not (is_linked or setup.is_on()):
            return ("name", "permissions")
        if obj and not self.has_change_permission(request, obj):
            return ("name", "follows", "permissions")
        return ("name", "from_provider", "permissions")

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        kwargs["fields"] = ("name", "permissions")
        return with_arguments(super().get_form(request, obj, change, **kwargs), user=request.user)

    def save_model(self, request: HttpRequest, obj: Group, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        groups.link(obj, form.cleaned_data["from_provider"], by=request.user)

    @admin.display(description="Follows the provider's group", ordering="exulu_link__from_provider")
    def follows(self, group: Group) -> str:
        link = getattr(group, "exulu_link", None)
        return link.from_provider if link else ""


@admin.register(GroupLink)
class GroupLinkAdmin(HistoryOnly):
    """Shows only the history of links. They are seen and changed on their group's page."""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect(own_pages.url_of(self, "changes"))

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        link = self.get_object(request, object_id)
        if link and self.has_view_or_change_permission(request) and self.admin_site.is_registered(Group):
            return redirect(own_pages.url_of(self.admin_site.get_model_admin(Group), "change", link.group_id))
        return self.changelist_view(request)
