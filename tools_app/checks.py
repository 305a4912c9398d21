"""System checks that name what a project must add for the app to work."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import Error
from django.urls import NoReverseMatch, reverse

from tools_app import catalog
from tools_app.definition import config, dialects
from tools_app.files import storage
from tools_app.models import Variable, encryption
from tools_app.sources import programs

REQUIRED_APPS = ("rest_framework", "drf_spectacular", "drf_spectacular_sidecar", "simple_history")
TOOLKIT_SETTINGS = {
    "SCOPES_BACKEND_CLASS": "tools_app.api.scopes.GrantedScopes",
    "OAUTH2_VALIDATOR_CLASS": "tools_app.api.scopes.Validator",
}


@checks.register()
def project_is_set_up(**kwargs: Any) -> list[checks.CheckMessage]:
    return list(_faults())


def _faults() -> Iterator[checks.CheckMessage]:
    for name in REQUIRED_APPS:
        if not apps.is_installed(name):
            yield checks.Error(f"tools_app needs {name!r}.", "Add it to INSTALLED_APPS.", id="tools_app.E001")
    try:
        encryption.cipher()
    except encryption.EncryptionKeyError as error:
        yield checks.Error("Secrets can't be encrypted.", str(error), id="tools_app.E002")
    if not _is_routed("tools_app:inbox"):
        hint = "Add path('', include('tools_app.urls')), under any prefix."
        yield checks.Error("The app's URLs are missing.", hint, id="tools_app.E003")
    if not config.current().public_url.startswith(("http://", "https://")):
        hint = "Set EXULU_PUBLIC_URL to the site's origin, such as https://tools.example.com."
        yield checks.Error("Links for people would have no host.", hint, id="tools_app.E004")
    if not settings.USE_TZ:
        yield checks.Error("Deadlines need aware times.", "Set USE_TZ = True.", id="tools_app.E005")
    days = config.current().retention_days
    if days is not None and not (type(days) is int and 1 <= days <= 36_500):
        hint = "Give a whole number from 1 to 36500, or leave it unset to keep everything."
        yield checks.Error(f"EXULU_RETENTION_DAYS can't be {days!r}.", hint, id="tools_app.E006")
    for name, ours in TOOLKIT_SETTINGS.items():
        if name not in getattr(settings, "OAUTH2_PROVIDER", {}):
            hint = f"Set OAUTH2_PROVIDER[{name!r}] to {ours!r}, or to a subclass of it."
            yield checks.Warning("Applications can't get tokens for the API.", hint, id="tools_app.W001")
    if not hasattr(settings, "OAUTH2_PROVIDER_APPLICATION_MODEL"):
        hint = "Set OAUTH2_PROVIDER_APPLICATION_MODEL to 'oauth2_provider.Application', or to your own model."
        yield checks.Warning("makemigrations will fail.", hint, id="tools_app.W006")
    if _is_routed("oauth2_provider:register"):
        hint = "Include only the toolkit's token URLs, as docs/guides/existing-project.md shows."
        yield checks.Warning("Any user can register an application.", hint, id="tools_app.W007")
    if "simple_history.middleware.HistoryRequestMiddleware" not in settings.MIDDLEWARE:
        hint = "Add 'simple_history.middleware.HistoryRequestMiddleware' to MIDDLEWARE."
        yield checks.Warning("The history won't say who made a change.", hint, id="tools_app.W002")
    if config.current().cors_origins and "corsheaders.middleware.CorsMiddleware" not in settings.MIDDLEWARE:
        hint = "Set up django-cors-headers, as docs/guides/existing-project-options.md shows."
        yield checks.Warning("EXULU_CORS_ORIGINS is set, but nothing sends CORS headers.", hint, id="tools_app.W004")


@checks.register()
def sign_on_has_its_middleware(**kwargs: Any) -> list[checks.CheckMessage]:
    if not config.current().oidc_issuer or "tools_app.middleware.SignOn" in settings.MIDDLEWARE:
        return []
    hint = "Add 'tools_app.middleware.SignOn' to MIDDLEWARE, after Django's for authentication and messages."
    return [checks.Error("Sessions would outlast the sign-on provider's word.", hint, id="tools_app.E030")]


@checks.register()
def sign_on_names_its_clients(**kwargs: Any) -> list[checks.CheckMessage]:
    if not config.current().oidc_audience or config.current().oidc_clients:
        return []
    problem = "The sign-on provider's access tokens are refused unless they have the scope tools:read or tools:call."
    hint = "List the clients whose tokens lack those in EXULU_OIDC_CLIENTS. If there are none, set it to 'none'."
    return [checks.Warning(problem, hint, id="tools_app.W030")]


@checks.register()
def new_passwords_revoke_tokens(**kwargs: Any) -> list[checks.CheckMessage]:
    ours = "tools_app.people.revoking.OnNewPassword"
    if not config.current().password_login or any(each["NAME"] == ours for each in settings.AUTH_PASSWORD_VALIDATORS):
        return []
    hint = f"Add {{'NAME': {ours!r}}} to AUTH_PASSWORD_VALIDATORS."
    return [checks.Warning("A person's tokens would outlast a reset of their password.", hint, id="tools_app.W031")]


def _is_routed(name: str) -> bool:
    try:
        return bool(reverse(name))
    except NoReverseMatch:
        return False


@checks.register()
def files_have_a_usable_address(**kwargs: Any) -> list[checks.CheckMessage]:
    url = config.current().files_url
    problem = url and storage.problem_with(url)
    if problem:
        return [checks.Error("EXULU_FILES_URL can't be used.", problem, id="tools_app.E020")]
    return []


@checks.register()
def programs_can_be_read(**kwargs: Any) -> list[checks.CheckMessage]:
    try:
        allowed = programs.allowed()
    except ImproperlyConfigured as error:
        return [checks.Error("The list of MCP programs can't be used.", str(error), id="tools_app.E021")]
    hint = (
        'Give it "shared": true if it keeps nothing between calls, and "shared": false if it does. Until then we '
        "assume that it does, so a call fails once as state_lost after a restart, or in another process."
    )
    return [
        checks.Warning(f"The MCP program {name!r} doesn't say whether it keeps state.", hint, id="tools_app.W022")
        for name, program in allowed.items()
        if "shared" not in program.model_fields_set
    ]


@checks.register()
def dialects_can_express_the_tools(**kwargs: Any) -> list[checks.CheckMessage]:
    return [
        checks.Warning(f"Tool {tool.id!r} is left out of the dialect {name}.", reason, id="tools_app.W005")
        for tool in catalog.in_code().values()
        for name in dialects.DIALECTS
        if (reason := dialects.obstacle(tool, name))
    ]


@checks.register(deploy=True)
def tools_can_be_strict(**kwargs: Any) -> list[checks.CheckMessage]:
    return [
        checks.Info(f"Tool {tool.id!r} can't be strict in the dialect {name}.", reason, id="tools_app.I001")
        for tool in catalog.in_code().values()
        for name in dialects.DIALECTS
        if tool.category != "built-in" and (reason := dialects.strict_obstacle(tool, name))
    ]


@checks.register(checks.Tags.database)
def keys_open_the_secrets(databases: Sequence[str] | None = None, **kwargs: Any) -> list[checks.CheckMessage]:
    """This is only a warning, so that the admin still starts and a lost secret can be entered again."""
    try:
        for variable in Variable.objects.exclude(ciphertext="") if databases else ():
            variable.value  # noqa: B018 - decrypts
    except encryption.EncryptionKeyError as error:
        return [checks.Warning("Tools that need a secret will be refused.", str(error), id="tools_app.W003")]
    except Error:
        pass  # Not migrated yet.
    return []
