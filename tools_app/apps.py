from django.apps import AppConfig, apps
from django.core.exceptions import ImproperlyConfigured

from tools_app.definition.registry import exulu

# We import their models, so without one Django would stop before any system check could name it.
IMPORTED_APPS = ("django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider")


class ToolsAppConfig(AppConfig):
    name = "tools_app"
    verbose_name = "Agents and tools"
    default_auto_field = "django.db.models.BigAutoField"

    def import_models(self) -> None:
        for name in IMPORTED_APPS:
            if not apps.is_installed(name):
                raise ImproperlyConfigured(f"tools_app needs {name!r}. Add it to INSTALLED_APPS.")
        super().import_models()

    def ready(self) -> None:
        # These need the models. Those marked F401 are imported for the checks, receivers and task that they register.
        from tools_app import builtin, catalog, checks, lifecycle  # noqa: F401
        from tools_app.agents import variables  # noqa: F401
        from tools_app.audit import leaving  # noqa: F401
        from tools_app.calls import direct, pausing  # noqa: F401
        from tools_app.calls.approving import following as following_reviewers  # noqa: F401
        from tools_app.calls.notifying import outbox  # noqa: F401
        from tools_app.calls.running import tasks  # noqa: F401
        from tools_app.people import own_users, registered_clients, roles  # noqa: F401
        from tools_app.people.sign_on import groups, setup  # noqa: F401
        from tools_app.runtime import contexts, masking, tracing
        from tools_app.setup import gone_receivers, stopped_schedules  # noqa: F401
        from tools_app.setup.history import accounts  # noqa: F401
        from tools_app.setup.sources import following  # noqa: F401

        setup.require_complete()
        masking.mask_logs()
        contexts.mark_main_thread()
        if exulu.config.tracing:
            tracing.enable()
        exulu.discover()
        builtin.register()
        exulu.find_stored = catalog.find_from_any_code
