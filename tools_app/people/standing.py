"""Whether a user may still act. The gate asks before every run, so the answer holds after any wait."""

from django.contrib.auth import get_user_model

from tools_app.definition.errors import Forbidden
from tools_app.models import ApplicationUser
from tools_app.models.fields import User
from tools_app.people import applications, scopes
from tools_app.people.sign_on import people


def require(user: User) -> None:
    """Refuse a user who is deactivated, or whose sign-on has lapsed. For one read with a token, it makes no query."""
    if not user.is_active:
        raise _not_allowed("The call's user is deactivated.")
    if people.has_lapsed(user):
        raise _not_allowed(people.why_lapsed(user))


def require_application(user: User) -> None:
    """Refuse an application's user if that application's token would be refused. A person takes no query."""
    owner = ApplicationUser.of(user)
    if owner is None:
        return
    application = owner.application
    if application is None or not application.is_usable(None):
        raise _not_allowed("The user's application is switched off.")
    if not owner.external_id:
        return
    if scopes.DELEGATE not in scopes.granted_to(application):
        raise _not_allowed("The user's application may no longer act for its own users.")
    service_user = applications.service_user(application)
    if service_user and not service_user.is_active:
        raise _not_allowed("The service user of the user's application is deactivated.")


def read_again(user: User) -> User:
    """The user as they are stored now, with what the checks above ask about them."""
    users = get_user_model()._default_manager.select_related("exulu_owner__application__exulu_grant", "exulu_identity")
    stored = users.filter(pk=user.pk).first()
    if stored is None:
        raise _not_allowed("The call's user no longer exists.")
    return stored


def _not_allowed(why: str) -> Forbidden:
    return Forbidden(why, code="not_allowed")
