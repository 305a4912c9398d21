from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import quote
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, JsonResponse
from django.urls import URLPattern, path, reverse
from django.utils.decorators import method_decorator
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.views.decorators.debug import sensitive_post_parameters

from tools_app.admin.common.editor import Editor
from tools_app.admin.history.pages import ConfigurationAdmin
from tools_app.admin.tools.params import label_of
from tools_app.admin.variables.form import VariableForm
from tools_app.agents.variables import Dependent, dependents, dependents_of_many
from tools_app.models import Variable
from tools_app.setup import use_variable
from tools_app.setup.sources import following, syncing


@admin.register(Variable)
class VariableAdmin(ConfigurationAdmin):
    form = VariableForm
    list_display = ("name", "short_value", "description", "some_users")
    list_filter = ("secret",)
    search_fields = ("name", "description")
    readonly_fields = ("stored_value", "used_by")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.choices_view)
        return [path("choices/", view, name="tools_app_variable_choices"), *super().get_urls()]

    def choices_view(self, request: HttpRequest) -> JsonResponse:
        """What a setting's picker lists, for a page that is already open."""
        editor = Editor(request.user)
        if not (editor.may_view and use_variable.may_use_variables(request.user)):
            raise PermissionDenied
        return JsonResponse({"variables": [(key, label_of(each)) for key, each in editor.variables.items()]})

    def get_fields(self, request: HttpRequest, obj: Variable | None = None) -> tuple[str, ...]:
        fields = ("name", "description", "secret")
        if obj is None:
            return (*fields, "new_value")
        if not self.has_change_permission(request, obj):
            return (*fields, "stored_value", "used_by")
        return (*fields, *(["stored_value"] if obj.ciphertext or not obj.has_value else []), "new_value", "used_by")

    @method_decorator(sensitive_post_parameters("new_value"))
    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return super().changeform_view(request, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Variable, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        entered = form.value_to_store or ""
        if entered != entered.strip() and "\n" not in entered:
            warning = "The value begins or ends with a space, and is stored with it. If that is a slip, enter it again."
            messages.warning(request, warning)
        if change and "new_value" in form.changed_data:
            for source_id in following.using(obj):
                syncing.begin(source_id)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        *found, protected = super().get_deleted_objects(objs, request)
        users = dependents_of_many(objs)
        in_use = [format_html("{} uses {}", self._link(use), obj.name) for obj in objs for use in users[obj.pk]]
        return (*found, [*protected, *in_use])

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        users = dependents_of_many(page.result_list)
        for variable in page.result_list:
            variable.users = users[variable.pk]
        return page

    @admin.display(description="Stored value")
    def stored_value(self, variable: Variable) -> str:
        if not variable.has_value:
            return format_html('<span class="exulu-badge exulu-needs-settings">{}</span>', "Not entered yet")
        if not variable.is_readable:
            why = "No encryption key opens it. Enter it again, or put back the key that it was saved with."
            return format_html('<span class="exulu-badge exulu-gone">Unreadable</span> {}', why)
        if variable.ciphertext:
            return format_html('<span class="exulu-badge">{}</span>', "Secret")
        return variable.plain_value

    @admin.display(description="Value")
    def short_value(self, variable: Variable) -> str:
        if variable.secret:
            return self.stored_value(variable)
        return Truncator(variable.plain_value).chars(60)

    @admin.display(description="Used by")
    def used_by(self, variable: Variable) -> str:
        return self._links(dependents(variable), 200)

    @admin.display(description="Used by")
    def some_users(self, variable: Any) -> str:
        return self._links(variable.users, 3)

    def _links(self, uses: list[Dependent], most: int) -> str:
        links = format_html_join(", ", "{}", ((self._link(use),) for use in uses[:most])) or "Nothing"
        if len(uses) > most:
            return format_html("{} and {} more", links, len(uses) - most)
        return links

    def _link(self, use: Dependent) -> str:
        url = reverse(f"{self.admin_site.name}:tools_app_{use.kind}_change", args=[quote(use.key)])
        return format_html('<a href="{}">{}</a>', url, use.label)
