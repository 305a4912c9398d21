"""One-time links that sign a user in with neither a password nor the provider. Only a command makes them."""

import hashlib
import secrets
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from tools_app.definition import config
from tools_app.models import SignInLink
from tools_app.models.fields import User

MINUTES = 15


def issue(user: User) -> str:
    """The link's address. Its secret is in the query string, which our access log leaves out."""
    secret, now = secrets.token_urlsafe(32), timezone.now()
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(digest=_digest(secret), user=user, expires_at=now + timedelta(minutes=MINUTES))
    return f"{config.page_url('sign_in_link')}?key={secret}"


def user_of(secret: str) -> User | None:
    link = _current(secret).select_related("user").first()
    return link.user if link and link.user.is_active else None


def use_up(secret: str) -> bool:
    """Of two requests at once, only one gets True."""
    return bool(_current(secret).delete()[0])


def _current(secret: str) -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(digest=_digest(secret), expires_at__gt=timezone.now())


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
