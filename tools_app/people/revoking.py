"""Takes back what acts in people's names without asking them, after a new password or a restore."""

from typing import Any

from django.db import transaction
from oauth2_provider import models as toolkit

from tools_app.models import ConsentAttempt, RememberedApproval, SignInLink
from tools_app.models.fields import User


def tokens_of(user: User) -> None:
    _revoke(user=user)


def all_tokens() -> int:
    """Returns how many access tokens there were."""
    return _revoke()


@transaction.atomic
def _revoke(**whose: User) -> int:
    """Whatever can be exchanged for an access token goes first, so that none is issued behind us."""
    for model in toolkit.get_grant_model(), toolkit.get_device_grant_model(), toolkit.get_refresh_token_model():
        model.objects.filter(**whose).delete()
    access_tokens = toolkit.get_access_token_model().objects.filter(**whose)
    count: int = access_tokens.count()
    access_tokens.delete()
    others: list[Any] = [toolkit.get_id_token_model(), SignInLink, ConsentAttempt, RememberedApproval]
    for model in others:
        model.objects.filter(**whose).delete()
    return count


def spare_at_next_password(user: User) -> None:
    """Let the user keep their tokens when this object is saved with a new password."""
    user.exulu_keeps_tokens = True


class OnNewPassword:
    """An entry for `AUTH_PASSWORD_VALIDATORS`, through which Django tells of a new password however it was set."""

    def validate(self, password: str, user: Any = None) -> None:
        """Any password will do."""

    def get_help_text(self) -> str:
        return "By default, a new password revokes the account's tokens and apps."

    def password_changed(self, password: str, user: Any = None) -> None:
        if user is not None and not getattr(user, "exulu_keeps_tokens", False):
            tokens_of(user)
