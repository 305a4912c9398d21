"""Django's page for a group, with its members and the provider's group that it follows."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from tools_app.admin.common import own_pages
from tools_app.admin.common.model_admin import WritingAdmin, replaces_stock_admin
from tools_app.admin.common.versioned import WriterForm
from tools_app.admin.history.accounts import AccountHistory
from tools_app.admin.history.pages import HistoryOnly
from tools_app.admin.people import members
from tools_app.definition.errors import Forbidden
from tools_app.models import GroupLink
from tools_app.models.identity import MAX_GROUP_CHARS
from tools_app.people.sign_on import groups, setup
from tools_app.setup.writer import Writer


class GroupForm(WriterForm):
    from_provider = forms.CharField(
        label="Follows the provider's group",
        required=False,
        max_length=MAX_GROUP_CHARS,
        widget=forms.TextInput({"class": "vTextField"}),
        help_text="Its exact name at the sign-on provider. Its members join this group at their next sign-in, so name "
        "only one that not everybody can make or join there. Leave this empty to fill the group by hand alone. "
        "Changing or clearing it removes the members who came from the provider.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["from_provider"] = groups.followed_by(self.instance)
        # The page leaves the control out then, and one that isn't sent would count as emptied.
        self.fields["from_provider"].disabled = not (self.initial["from_provider"] or setup.is_on())
        if self.instance.pk:
            self.merge()

    def write(self, change: Writer) -> None:
        super().write(change)
        change.link(self.instance, self.cleaned_data["from_provider"])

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
class GroupAdmin(AccountHistory, WritingAdmin, stock.GroupAdmin):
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
        return super().get_form(request, obj, change, **kwargs)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        group = context["original"]
        if group:
            context["members"] = members.of(group, reader=request.user, site=self.admin_site)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description="Follows the provider's group", ordering="exulu_link__from_provider")
    def follows(self, group: Group) -> str:
        link = getattr(group, "exulu_link", None)
        if link:
            return str(link.from_provider)
        return ""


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
