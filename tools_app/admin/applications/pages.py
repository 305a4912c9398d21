"""Applications. A secret appears only in the reply to the request that made it."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import NoReverseMatch, URLPattern, path, reverse
from oauth2_provider import admin as stock
from oauth2_provider.models import get_application_model

from tools_app.admin.applications.form import ApplicationForm
from tools_app.admin.common import own_pages
from tools_app.admin.common.model_admin import STYLES, WritingAdmin, replaces_stock_admin
from tools_app.admin.history.accounts import AccountHistory
from tools_app.definition import config
from tools_app.definition.errors import Refusal
from tools_app.people import applications, scopes
from tools_app.people.applications import ADDRESS_FIELDS, GRANT_FIELDS, Kind, kind_of
from tools_app.setup import writer

_SHORT_KINDS: dict[str, str] = {
    Kind.BACKEND: "A backend",
    Kind.WEB: "A web app with a server",
    Kind.BROWSER: "A browser app",
}


@replaces_stock_admin(get_application_model(), stock.ApplicationAdmin)
class ApplicationAdmin(AccountHistory, WritingAdmin):
    form = ApplicationForm
    change_form_template = "admin/tools_app/application/change_form.html"
    list_display = ("__str__", "short_kind", "granted", "agents", "created")
    search_fields = ("name", "client_id")
    ordering = ("name",)
    view_on_site = False

    class Media:
        css = STYLES

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("exulu_grant").prefetch_related("exulu_agents")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        if obj:
            return "what_it_is", "client_id", "agents", "granted", "return_url", "in_groups"
        return ()

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        about = ("name", "what_it_is", "client_id", "agents") if obj else ("name", "kind")
        may_edit = obj is None or self.has_change_permission(request, obj)
        sections: dict[Any, Any] = {
            None: about,
            "What it may do": GRANT_FIELDS if may_edit else ("granted", "return_url"),
        }
        if obj is None or kind_of(obj) != Kind.BACKEND:
            sections["Signing in"] = ADDRESS_FIELDS
        else:
            sections["Its users' browsers"] = ("allowed_origins",)
        if obj is None or kind_of(obj) == Kind.BACKEND:
            sections["Its service user"] = ("groups" if may_edit else "in_groups",)
        notes = {}
        if obj is None or kind_of(obj) != Kind.BACKEND:
            notes["What it may do"] = "Only a backend has users of its own to act for, or to return after consent."
        return [
            (title, {"fields": fields, "description": notes.get(title or "")}) for title, fields in sections.items()
        ]

    @admin.display(description="What it is")
    def what_it_is(self, application: Any) -> str:
        other = f"{application.get_client_type_display()}, {application.get_authorization_grant_type_display()}"
        return str(dict(Kind.choices).get(kind_of(application), other))

    @admin.display(description="What it is")
    def short_kind(self, application: Any) -> str:
        return _SHORT_KINDS.get(kind_of(application)) or self.what_it_is(application)

    @admin.display(description="Scopes")
    def granted(self, application: Any) -> str:
        return ", ".join(scopes.granted_to(application))

    @admin.display(description="Agents it may use")
    def agents(self, application: Any) -> str:
        if application.authorization_grant_type != application.GRANT_CLIENT_CREDENTIALS:
            return "Those that the person who signs in may use"
        return ", ".join(map(str, application.exulu_agents.all())) or "None"

    @admin.display(description="Consent return URL")
    def return_url(self, application: Any) -> str:
        return getattr(getattr(application, "exulu_grant", None), "consent_return_url", "") or "None"

    @admin.display(description="Groups")
    def in_groups(self, application: Any) -> str:
        return ", ".join(map(str, applications.groups_of(application))) or "None"

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            obj.new_secret = obj.client_secret  # Saving replaces the secret with its hash.
        super().save_model(request, obj, form, change)
        if kind_of(obj) == Kind.BROWSER and not obj.allowed_origins:
            messages.warning(request, "It has no browser origins, so its pages won't be able to call the API.")

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return self._credentials(request, obj, obj.new_secret)

    def get_urls(self) -> list[URLPattern]:
        name = f"{self.opts.app_label}_{self.opts.model_name}_secret"
        return [
            path("<object_id>/secret/", self.admin_site.admin_view(self.secret_view), name=name),
            *super().get_urls(),
        ]

    def secret_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        application = self.get_object(request, unquote(object_id))
        if not application:
            raise Http404
        back = own_pages.url_of(self, "change", application.pk)
        lead = "The old secret stops working at once. Tokens that it already has stay valid until you revoke them."
        shown: dict[str, Any] = {"lead": lead, "back": back, "under": [(application, back)]}
        try:
            if request.method == "POST":
                with writer.change(request.user) as change:
                    secret = change.renew_secret(application)
                return self._credentials(request, application, secret)
            applications.require_control(application, request.user)
            shown["button"] = "Make a new secret"
        except Refusal as refusal:
            shown["problem"] = refusal.detail
        return own_pages.render(self, request, "ask", f"New secret for {application}", **shown)

    def _credentials(self, request: HttpRequest, application: Any, secret: str) -> HttpResponse:
        has_secret = application.client_type != application.CLIENT_PUBLIC
        values = [("Client id", application.client_id), *([("Client secret", secret)] if has_secret else [])]
        access = "To let it use an agent, list it on that agent's page."
        if kind_of(application) != Kind.BACKEND:
            access = "People who sign in through it can use the agents that are open to them or to their groups."
            values += _address("Authorization URL", "authorize")
        back = own_pages.url_of(self, "change", application.pk)
        shown: dict[str, Any] = {
            "values": values + _address("Token URL", "token"),
            "once": "secret" if has_secret else "",
            "lead": f"Give these to the application's developer. {access}",
        }
        return own_pages.show_once(self, request, f"Credentials of {application}", back=back, **shown)


def _address(label: str, name: str) -> list[tuple[str, str]]:
    try:
        return [(label, config.current().public_url + reverse(f"oauth2_provider:{name}"))]
    except NoReverseMatch:
        return []
