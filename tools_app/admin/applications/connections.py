from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from tools_app import catalog
from tools_app.admin.common.model_admin import STYLES, ModelAdmin
from tools_app.catalog import imported
from tools_app.credentials import connections, provider
from tools_app.definition.config import page_url
from tools_app.models import ApplicationUser, Connection, Source, changes
from tools_app.models.source import Auth


@admin.register(Connection)
class ConnectionAdmin(ModelAdmin):
    """No page holds a token. Every way to delete a connection also revokes it."""

    list_display = ("whose", "provider", "state", "granted", "expires_at", "last_error")
    fields = (*list_display, "created_at", "renewed_at")
    list_filter = ("provider",)
    list_select_related = ("user__exulu_owner__application",)
    ordering = ("-created_at",)
    actions = ("disconnect",)

    class Media:
        css = STYLES

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Connection | None = None) -> bool:
        return False

    def get_search_fields(self, request: HttpRequest) -> list[str]:
        return [f"user__{get_user_model().USERNAME_FIELD}", "user__exulu_owner__external_id"]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        setup = {"title": "Connections", "redirect_uri": page_url("oauth_callback"), "providers": _providers()}
        return super().changelist_view(request, {**setup, **(extra_context or {})})

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        with changes.making(request.user):
            held = {"user": [obj.user.get_username(), None], "provider": [obj.provider, None]}
            changes.note(obj, changes.Action.DELETED, held)
            connections.disconnect(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for connection in queryset:
            self.delete_model(request, connection)

    @admin.action(description="Disconnect selected connections", permissions=["delete"])
    def disconnect(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        count = len(queryset)
        self.delete_queryset(request, queryset)
        self.message_user(request, f"Disconnected {count}. A tool that needs one will ask its user again.")

    @admin.display(description="User")
    def whose(self, connection: Connection) -> str:
        return ApplicationUser.name_of(connection.user)

    @admin.display(description="State")
    def state(self, connection: Connection) -> str:
        style, text = (
            ("ready", "Key entered" if connection.is_key else "Connected")
            if connection.is_active
            else ("gone", "Ended")
        )
        return format_html('<span class="exulu-badge exulu-{}">{}</span>', style, text)

    @admin.display(description="Scopes")
    def granted(self, connection: Connection) -> str:
        style = "min-width: 10em; overflow-wrap: anywhere"  # Some scopes are long URLs.
        return format_html('<div style="{}">{}</div>', style, ", ".join(connection.scopes))


def _providers() -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    unset = provider.unset_variables(config for _, config in catalog.with_oauth())
    for tool, config in catalog.with_oauth():
        if config.provider not in found:
            missing = [name for name in config.variable_names if name in unset]
            found[config.provider] = {"name": config.provider, "unset": missing, "tools": [], "scopes": {}}
        found[config.provider]["tools"].append(tool.name)
        found[config.provider]["scopes"] |= dict.fromkeys([*config.scopes, *config.quirks.always_ask])
    for tool in catalog.in_code().values():
        key = tool.user_key
        if key:
            found.setdefault(key.provider, {"name": key.provider, "is_key": True, "tools": []})["tools"].append(
                tool.name
            )
    for source in Source.objects.filter(auth__in=(Auth.OAUTH, Auth.USER_KEY)).select_related("state", "client_secret"):
        name, setup = imported.provider_of(source.pk), imported.setup_for(source)
        if setup.oauth:
            scopes = [*setup.oauth.scopes, *setup.oauth.quirks.always_ask]
        else:
            scopes = []
        found[name] = {
            "name": name,
            "source": source.pk,
            "is_key": bool(setup.user_key),
            "scopes": scopes,
            "needs": setup.needs,
        }
    return [found[name] for name in sorted(found)]
