"""The values that tell a tool or a source who is calling. A user can choose none of them for themselves."""

from collections.abc import Collection

from django.contrib.auth import get_user_model

from tools_app.definition.errors import Forbidden
from tools_app.models import ApplicationUser, UserValue
from tools_app.models.fields import User
from tools_app.people import standing
from tools_app.people.sign_on import claims

Values = dict[str, str]  # By `UserValue`.


class NoIdentity(Forbidden):
    code = "no_identity"


def as_stored(user: User | None) -> Values:
    """The values that the user has, unchecked. This is for showing and comparing, never for sending."""
    if user is None:
        return {}
    values = {
        UserValue.USERNAME.value: user.get_username(),
        UserValue.EMAIL.value: getattr(user, user.get_email_field_name(), ""),
    }
    owner = ApplicationUser.of(user)
    if owner:
        values[UserValue.EXTERNAL_ID.value] = owner.external_id
        values[UserValue.APPLICATION.value] = owner.application and owner.application.name
    return {kind: str(value) for kind, value in values.items() if value}


def checked(user: User | None, kinds: Collection[str]) -> Values:
    """These values, as they are stored now. Raises `NoIdentity` if the user lacks one, or may have chosen it."""
    if user is not None and set(kinds) != {UserValue.EXTERNAL_ID}:  # That one never changes.
        user = standing.read_again(user)
    values = as_stored(user)
    for kind in sorted(kinds):
        problem = _problem(user, kind, values.get(kind, ""))
        if problem:
            raise NoIdentity(f"This tool must be told the caller's {UserValue(kind).label}, {problem}.")
    return {kind: values[kind] for kind in kinds}


def _problem(user: User, kind: str, value: str) -> str:
    if not value.strip():
        return "and this caller has none"
    if claims.is_unverified(user, kind, value):
        return "and the sign-on provider has not verified it"
    if kind == UserValue.EMAIL and _is_shared(user, value):
        return "and another account has the same one"
    return ""


def _is_shared(user: User, email: str) -> bool:
    """An application chooses its users' addresses, so they have no say in whether a person's address counts."""
    others = get_user_model()._default_manager.exclude(pk=user.pk)
    if ApplicationUser.of(user) is None:
        others = others.filter(exulu_owner=None)
    return bool(others.filter(**{f"{user.get_email_field_name()}__iexact": email}).exists())
