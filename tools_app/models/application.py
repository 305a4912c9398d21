"""What the platform adds to django-oauth-toolkit's applications."""

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.core.validators import URLValidator
from django.db import models
from oauth2_provider.settings import oauth2_settings
from simple_history.models import HistoricalRecords

from tools_app.models import changes
from tools_app.models.fields import User


class ApplicationGrant(models.Model):
    """The scopes beyond the default ones that an admin has granted to an application."""

    application = models.OneToOneField(oauth2_settings.APPLICATION_MODEL, models.CASCADE, related_name="exulu_grant")
    may_approve = models.BooleanField(
        "may approve calls",
        default=False,
        help_text="The scope tools:approve. Keep such tokens away from models, or they could approve their own calls.",
    )
    may_delegate = models.BooleanField(
        "may act for its own users", default=False, help_text="The scope users:delegate, for the Exulu-User header."
    )
    may_configure = models.BooleanField(
        "may read and apply manifests",
        default=False,
        db_default=False,
        help_text="The scope config:manage. What it may change still depends on its user's permissions.",
    )
    consent_return_url = models.URLField(
        "consent return URL",
        max_length=500,
        blank=True,
        validators=[URLValidator(["https", "http"])],
        help_text="Where its own users come back to, with a code, after connecting an account.",
    )

    history = HistoricalRecords(bases=[changes.Record])

    def __str__(self) -> str:
        try:
            return f"Grants of {self.application}"
        except ObjectDoesNotExist:
            return "Grants of a deleted application"


class ApplicationUser(models.Model):
    """Marks a passwordless user as an application's: its service user, or one of its own users."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="exulu_owner")
    # This row outlives its application. Otherwise the user would pass for a person who signs in here.
    application = models.ForeignKey(oauth2_settings.APPLICATION_MODEL, models.SET_NULL, null=True, related_name="+")
    external_id = models.CharField(max_length=255, blank=True, help_text="Empty for the service user.")

    only_agent = ""  # The agent that the token of this request is for, if it is for one. See `people.confinement`.

    class Meta:
        constraints = (models.UniqueConstraint(fields=["application", "external_id"], name="exulu_one_user_per_id"),)

    def __str__(self) -> str:
        return self.external_id or "service user"

    @property
    def consent_return_url(self) -> str:
        grant = getattr(self.application, "exulu_grant", None)
        return grant.consent_return_url if grant else ""

    @classmethod
    def name_of(cls, user: User) -> str:
        """What people call the user. The username of an application's user is made up, so this never shows it."""
        owner = cls.of(user)
        if owner is None:
            return str(user.get_username())
        application = owner.application or "a deleted application"
        if owner.external_id:
            return f"{owner.external_id} of {application}"
        return f"{application} itself"

    @classmethod
    def only_agent_of(cls, user: User | None) -> str:
        owner = cls.of(user)
        if owner is None:
            return ""
        return owner.only_agent

    @classmethod
    def of(cls, user: User | None) -> "ApplicationUser | None":
        """The user's row, or None for a person who signs in here. Django caches the answer on `user`."""
        return getattr(user, "exulu_owner", None)


class TokenName(models.Model):
    """What a personal token is for, so that whoever revokes one can tell it from the others."""

    token = models.OneToOneField(oauth2_settings.ACCESS_TOKEN_MODEL, models.CASCADE, related_name="exulu_name")
    name = models.CharField(max_length=100)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
