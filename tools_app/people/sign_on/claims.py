"""Which of a user's details came from the provider unverified. At many providers, people choose these themselves."""

from collections.abc import Collection

from tools_app.models import Identity, UserValue
from tools_app.models.fields import User
from tools_app.people.sign_on import setup
from tools_app.people.sign_on.statements import Statement

CLAIMS = {UserValue.USERNAME.value: "preferred_username", UserValue.EMAIL.value: "email"}


def is_unverified(user: User, kind: str, value: str) -> bool:
    """A value that an administrator has since replaced no longer is."""
    if kind not in CLAIMS or CLAIMS[kind] in setup.trusted_claims():
        return False
    identity = getattr(user, "exulu_identity", None)
    return identity is not None and _unverified(identity).get(kind) == value


def note(identity: Identity, statement: Statement, *, written: Collection[str] = ()) -> None:
    """Record what the statement verifies, and which of the user's values have just been `written` from it."""
    current = _values(identity.user)
    unverified = _unverified(identity) | {kind: current[kind] for kind in written}
    verified = {statement.subject}
    if statement.is_email_verified:
        verified.add(statement.email)
    identity.unverified = {kind: value for kind, value in unverified.items() if value and value not in verified}
    identity.save(update_fields=["unverified"])


def _unverified(identity: Identity) -> dict[str, str]:
    """Where nothing is on record, an account with no password is taken to be the provider's work."""
    if identity.unverified is not None:
        return dict(identity.unverified)
    if identity.user.has_usable_password():
        return {}
    return _values(identity.user)


def _values(user: User) -> dict[str, str]:
    email = getattr(user, user.get_email_field_name(), "")
    return {UserValue.USERNAME.value: str(user.get_username()), UserValue.EMAIL.value: email}
