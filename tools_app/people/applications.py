"""The rules for an application: what it may be, and who may change what. The admin and a manifest both ask here."""

import re
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db import models
from oauth2_provider.models import get_application_model

from tools_app.definition.errors import Forbidden
from tools_app.models import Agent, ApplicationGrant, ApplicationUser
from tools_app.models.fields import User
from tools_app.people import origins, permissions, scopes

GRANT_FIELDS = ("may_approve", "may_delegate", "may_configure", "consent_return_url")
ADDRESS_FIELDS = ("redirect_uris", "allowed_origins")
ONLY_BACKENDS_HAVE_GROUPS = "Only a backend calls as itself, so only a backend has groups."


class Kind(models.TextChoices):
    """Each value is the toolkit's client type and grant type."""

    BACKEND = "confidential client-credentials", "A backend, which calls as itself or for its own users"
    WEB = "confidential authorization-code", "A web app with a server, whose people sign in here"
    BROWSER = "public authorization-code", "A browser app, whose people sign in here and which can't keep a secret"


def kind_of(application: Any) -> str:
    return f"{application.client_type} {application.authorization_grant_type}"


def name_problem(name: str, kind: str) -> str | None:
    """Why an application can't take this as a new name. An agent's page lists backends by name alone."""
    model = get_application_model()
    namesakes = model.objects.filter(name=name, authorization_grant_type=model.GRANT_CLIENT_CREDENTIALS)
    if kind == Kind.BACKEND and namesakes.exists():
        return "A backend has this name already. If you have lost its secret, make a new one there."
    return None


def tidy_redirect_uris(text: str) -> str:
    """People put commas between addresses. One that stayed at an address's end would never match at a sign-in."""
    return "\n".join(re.sub(r",(?=\s|https?://|$)", " ", text).split())


def tidy_origins(text: str) -> str:
    """Raises `ValueError`, with a sentence for whoever typed them."""
    return "\n".join(dict.fromkeys(map(origins.tidy, text.replace(",", " ").split())))


def redirect_problem(application: Any) -> str | None:
    """What the toolkit finds wrong with its return addresses. The toolkit's own words are for programmers."""
    try:
        application.clean()
    except ValidationError as error:
        problems = getattr(error, "error_dict", {}).get("redirect_uris")
        if problems and not application.redirect_uris:
            return "Enter at least one address. The application's developer knows it."
        if problems:
            example = "Enter whole addresses with no #, such as https://chat.example.com/callback, one a line."
            wrong = [(problem.params or {}).get("value") for problem in problems]
            return f"Can't use {', '.join(f'“{it}”' for it in wrong if it) or 'this'}. {example}"
    return None


def may_set_groups(user: User) -> bool:
    """A service user's groups carry permissions and agents, like any user's."""
    options = get_user_model()._meta
    return bool(user.has_perm(f"{options.app_label}.change_{options.model_name}"))


def service_user(application: Any) -> User | None:
    """The user as which the application calls for itself, or None if that user hasn't been needed yet."""
    mark = ApplicationUser.objects.select_related("user").filter(application=application, external_id="").first()
    if mark:
        return mark.user
    return None


def groups_of(application: Any) -> list[Any]:
    service = service_user(application)
    if service is None:
        return []
    return list(service.groups.all())


def require_control(application: Any, user: User) -> None:
    """Whoever gets its secret can act as the application, so they must be able to grant all that it has."""
    permissions.require(user, "change", type(application))
    if set(scopes.granted_to(application)) - set(scopes.DEFAULT):
        permissions.require(user, "change", ApplicationGrant)
    if application.exulu_agents.exists():
        permissions.require(user, "change", Agent)
    service = service_user(application)
    if service and (service.groups.exists() or service.get_all_permissions()):
        permissions.require(user, "change", get_user_model())
    if application.skip_authorization and not user.is_superuser:
        raise Forbidden("This application gets people's tokens without asking them, so this needs a superuser.")
