"""Which user a person at the provider is. Only the issuer and the subject decide that, never a name or an address."""

import contextlib
import re
import secrets
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, models, transaction
from django.utils import timezone

from tools_app.definition import config
from tools_app.definition.errors import Conflict, Unauthenticated
from tools_app.models import ApplicationUser, Identity, UserValue, changes
from tools_app.models.changes import Action, Door
from tools_app.models.fields import User
from tools_app.people import revoking
from tools_app.people.sign_on import claims, groups, setup
from tools_app.people.sign_on.statements import Statement

REVIEW_HOURS = 12


def identity_of(user: User) -> Identity | None:
    """Django caches the answer on `user`. Without sign-on it is None, and takes no query."""
    if setup.is_on():
        return getattr(user, "exulu_identity", None)
    return None


def has_lapsed(user: User) -> bool:
    """Whether the provider has been silent about this person for so long that they may have left the company.

    Its word also stops counting when their domain is no longer among those that may sign in.
    """
    identity = identity_of(user)
    if identity is None:
        return False
    return timezone.now() - identity.vouched_at > _longest_silence() or is_outside_the_domains(user)


def is_outside_the_domains(user: User) -> bool:
    identity = identity_of(user)
    return identity is not None and not setup.admits_domain(identity.domain)


def why_lapsed(user: User) -> str:
    how = f"in the last {config.current().oidc_max_days} days"
    if is_outside_the_domains(user):
        how = "as a member of a domain that may sign in here"
    return (
        f"The sign-on provider has not vouched for this person {how}. "
        f"Their tokens work again once they sign in at {config.page_url('sign_on')}"
    )


def must_sign_in_to_review(user: User) -> bool:
    """Whether the provider's word on this person and their groups is too old for them to decide for others."""
    identity = identity_of(user)
    if identity is None:
        return False
    if identity.named_at is None or has_lapsed(user):
        return True
    return timezone.now() - min(identity.vouched_at, identity.named_at) > timedelta(hours=REVIEW_HOURS)


def sign_in(statement: Statement) -> User:
    """The user who has just signed in at the provider, made if they are new."""
    identity = _find(statement.subject) or _enrol(statement)
    with _by_the_provider():
        identity = _locked(identity)
        _record(identity, statement, statement.groups or [])
        if identity.user.is_active and not identity.user.has_usable_password():
            _update_profile(identity, statement)
    return _active(identity.user)


def bearer_of(statement: Statement) -> User:
    """The user of one of the provider's access tokens. A token that we have seen before takes one query."""
    identity = _find(statement.subject) or _enrol(statement)
    if _is_news(identity, statement):
        with _by_the_provider():
            identity = _locked(identity)
            if _is_news(identity, statement):
                identity.tokens_name_groups |= statement.groups is not None
                _record(identity, statement, _groups_by_token(identity, statement))
    return _active(identity.user)


def link(user: User, subject: str) -> Identity:
    """Let the person with that subject sign in as `user`. Doing it again changes nothing."""
    if ApplicationUser.of(user):
        raise Conflict("An application's user never signs in here.")
    with contextlib.suppress(IntegrityError), changes.making(changes.current_user()):
        # The link to a former provider makes way. What that one gave is put right at the next sign-in.
        new = {"issuer": setup.issuer(), "subject": subject, "vouched_at": timezone.now(), "named_at": None}
        if not Identity.objects.filter(user=user).exclude(issuer=setup.issuer()).update(**new):
            Identity.objects.create(user=user, unverified={}, **new)
        changes.note(Identity.objects.get(user=user), Action.CREATED, {"user": [None, user.get_username()]})
    identity = _find(subject)
    if identity is None:
        raise Conflict("This account is linked to somebody else at the provider. A superuser can unlink it.")
    if identity.user_id != user.pk:
        raise Conflict("That person at the provider has another account here already. A superuser can unlink it.")
    return identity


def unlink(identity: Identity) -> None:
    """Take back what the provider's word gave. The tokens go too, since nothing would make them lapse any more."""
    with changes.making(changes.current_user()):
        locked = Identity.objects.select_for_update().filter(pk=identity.pk).first()
        if locked:
            groups.follow(locked, [])
            revoking.tokens_of(locked.user)
            changes.note(locked, Action.DELETED, {"user": [locked.user.get_username(), None]})
            locked.delete()


@contextlib.contextmanager
def _by_the_provider() -> Iterator[None]:
    """A transaction whose changes are recorded as the provider's, whoever is signed in."""
    with changes.through(Door.SIGN_ON), changes.making(None):
        yield


def _find(subject: str) -> Identity | None:
    return Identity.objects.select_related("user__exulu_owner").filter(issuer=setup.issuer(), subject=subject).first()


def _locked(identity: Identity) -> Identity:
    locked = Identity.objects.select_for_update().filter(pk=identity.pk).first()
    if locked is None:
        raise Unauthenticated("The account has just been unlinked or deleted.")
    return locked


def _active(user: User) -> User:
    if not user.is_active:
        raise Unauthenticated("This person's account here is deactivated. An administrator can activate it.")
    return user


def _longest_silence() -> timedelta:
    return timedelta(days=config.current().oidc_max_days)


def _is_news(identity: Identity, statement: Statement) -> bool:
    """An older token must not bring back a group that a newer one took away. Times are in whole seconds."""
    if identity.named_at is None:  # The provider has yet to say anything of them.
        return True
    if statement.made_at == identity.vouched_at:
        return statement.groups is not None and (
            statement.groups != identity.named_groups or not identity.tokens_name_groups
        )
    return statement.made_at > identity.vouched_at


def _groups_by_token(identity: Identity, statement: Statement) -> list[str] | None:
    """None if the token says nothing of groups.

    Keycloak leaves the claim out for a person in no group, but many providers never put it in access tokens. With
    those, the groups of the last sign-in stand for as long as that sign-in would have.
    """
    is_recent = identity.named_at is not None and timezone.now() - identity.named_at <= _longest_silence()
    if is_recent and not identity.tokens_name_groups:
        return None
    return statement.groups or []


def _record(identity: Identity, statement: Statement, names: list[str] | None) -> None:
    identity.vouched_at = statement.made_at
    identity.domain = statement.domain
    if names is not None:
        groups.follow(identity, names)
        identity.named_at = statement.made_at
    identity.save()
    claims.note(identity, statement)


def _enrol(statement: Statement) -> Identity:
    """Make a user for a new person, unless they may have one already."""
    refusal = Conflict(
        "An account with this name or email address exists here, but it isn't linked to this person at the provider. "
        "If it is yours, sign in to it another way and link it on the page Sign-on. Or ask a superuser to link your "
        f"account to the subject {statement.subject}"
    )
    for suffix in "", f"-{secrets.token_hex(3)}":  # Two people at the provider may go by one name.
        with contextlib.suppress(IntegrityError), _by_the_provider():
            if _has_a_namesake(statement):
                break
            user = get_user_model()(**_profile(statement) | {_name_field().name: _username(statement, suffix)})
            user.set_unusable_password()
            user.save()
            made = Identity.objects.create(
                user=user, issuer=setup.issuer(), subject=statement.subject, vouched_at=statement.made_at
            )
            claims.note(made, statement, written=claims.CLAIMS)
            return made
        identity = _find(statement.subject)
        if identity:  # Another request was first.
            return identity
    raise refusal


def _has_a_namesake(statement: Statement) -> bool:
    """Whether an account that isn't linked yet may be this person's. A second one would split their record."""
    model: Any = get_user_model()
    alike = models.Q(**{f"{model.USERNAME_FIELD}__iexact": _username(statement)})
    if statement.email:
        email = model.get_email_field_name()
        if email in _fields():
            alike |= models.Q(**{f"{email}__iexact": statement.email})
    unlinked = model._default_manager.exclude(exulu_identity__issuer=setup.issuer()).filter(exulu_owner=None)
    return bool(unlinked.filter(alike).exists())


def _username(statement: Statement, suffix: str = "") -> str:
    field = _name_field()
    wants_email = isinstance(field, models.EmailField)
    email = "" if statement.is_email_doubted else statement.email
    given = (email if wants_email else statement.username) or email or statement.subject
    name = re.sub(r"[^\w.@+-]+", "-", get_user_model().normalize_username(given))
    start, at, domain = name[: (field.max_length or 150) - 30].partition("@")
    if at or not wants_email:
        return f"{start}{suffix}{at}{domain}"
    return f"{start}{suffix}@sign-on.invalid"


def _profile(statement: Statement) -> dict[str, str]:
    """Those of the statement's details that the project's user model can hold."""
    details = {"first_name": statement.first_name, "last_name": statement.last_name}
    with contextlib.suppress(ValidationError):
        validate_email(statement.email)
        details[get_user_model().get_email_field_name()] = "" if statement.is_email_doubted else statement.email
    room = {name: field.max_length or 0 for name, field in _fields().items() if field is not _name_field()}
    return {name: value for name, value in details.items() if 0 < len(value) <= room.get(name, 0)}


def _update_profile(identity: Identity, statement: Statement) -> None:
    user = identity.user
    news = {name: value for name, value in _profile(statement).items() if getattr(user, name) != value}
    if not news:
        return
    with contextlib.suppress(IntegrityError):  # The project may want addresses to be unique.
        with transaction.atomic():
            type(user)._default_manager.filter(pk=user.pk).update(**news)
        changes.note(user, Action.CHANGED, {name: [getattr(user, name), value] for name, value in news.items()})
        if user.get_email_field_name() in news:
            user.refresh_from_db(fields=list(news))
            claims.note(identity, statement, written=[UserValue.EMAIL.value])


def _fields() -> dict[str, Any]:
    return {field.name: field for field in get_user_model()._meta.concrete_fields}


def _name_field() -> Any:
    return _fields()[get_user_model().USERNAME_FIELD]
