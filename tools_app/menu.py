"""The admin's menu, ordered by what an administrator does.

Django's admin site is replaced through `INSTALLED_APPS`, before any model is loaded. So this can't be in `admin/`.
"""

from typing import Any

from django.contrib import admin
from django.contrib.admin import apps
from django.http import HttpRequest
from django.utils.text import slugify

SECTIONS = {
    "Set up": (
        "tools_app.Agent",
        "tools_app.Tool",
        "tools_app.Source",
        "tools_app.Toolset",
        "tools_app.Skill",
        "tools_app.Variable",
    ),
    "Govern": ("tools_app.Rule", "oauth2_provider.Application", "oauth2_provider.AccessToken"),
    "Operate": (
        "tools_app.Call",
        "tools_app.Conversation",
        "tools_app.RefusedCall",
        "tools_app.Schedule",
        "tools_app.UsageTotal",
        "tools_app.Webhook",
    ),
    "People": ("auth.User", "auth.Group", "tools_app.Identity", "tools_app.Connection"),
}
RARELY_NEEDED = ("tools_app.AgentTool", "oauth2_provider.RefreshToken", "axes.AccessAttempt", "axes.AccessLog")

Entry = dict[str, Any]  # An app or a model, as Django's templates take it.


class AdminSite(admin.AdminSite):
    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """Our sections come first, and what is rarely needed last. Any other model stays under its own app."""
        listed = super().get_app_list(request, app_label)
        if app_label:
            return listed
        models = {model["model"]._meta.label: model for app in listed for model in app["models"]}
        first = [_section(request, name, labels, models) for name, labels in SECTIONS.items()]
        last = _section(request, "Rarely needed", RARELY_NEEDED, models)
        placed = set(RARELY_NEEDED).union(*SECTIONS.values())
        for app in listed:
            app["models"] = [model for model in app["models"] if model["model"]._meta.label not in placed]
        return [each for each in (*first, *listed, last) if each["models"]]


class AdminConfig(apps.AdminConfig):
    """Put this into `INSTALLED_APPS` in place of "django.contrib.admin"."""

    default_site = "tools_app.menu.AdminSite"


def _section(request: HttpRequest, name: str, labels: tuple[str, ...], models: dict[str, Entry]) -> Entry:
    shown = [models[label] for label in labels if label in models]
    return {
        "name": name,
        "app_label": slugify(name),
        "app_url": _link(request, shown),
        "has_module_perms": True,
        "models": shown,
    }


def _link(request: HttpRequest, models: list[Entry]) -> str:
    """A section has no page. Its heading leads to the list that is open, which highlights it, or else to its first."""
    urls = [model["admin_url"] or model["add_url"] for model in models]
    urls = [url for url in urls if url]
    for url in urls:
        if request.path.startswith(url):
            return str(url)
    return next(iter(urls), "#")
