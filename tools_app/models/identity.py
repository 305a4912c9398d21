"""Who users and groups are at the company's sign-on provider, and the way in for when that provider is down."""

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.exceptions import ObjectDoesNotExist
from django.db import models
from simple_history.models import HistoricalRecords

from tools_app.models import changes
from tools_app.models.fields import VerbatimJSONField

MAX_GROUP_CHARS = 255


class Identity(models.Model):
    """Links a user to a person at the provider, and records what the provider's word has given that user."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="exulu_identity")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)
    vouched_at = models.DateTimeField("last vouched for")
    domain = models.CharField(max_length=255, blank=True, default="", db_default="")  # Their last claim `hd`.
    unverified = VerbatimJSONField(null=True)  # Their username and address, if the provider gave them unverified.

    named_groups = VerbatimJSONField(default=list)  # As the provider last gave them, whether or not they exist here.
    named_at = models.DateTimeField(null=True)
    tokens_name_groups = models.BooleanField(default=False)  # Whether an access token of theirs ever had the claim.

    # Only what is recorded here is ever taken away again, so whatever was given by hand stays.
    given_groups = models.ManyToManyField(Group, related_name="+")
    gave_staff_status = models.BooleanField(default=False)

    class Meta:
        verbose_name = "sign-on identity"
        verbose_name_plural = "sign-on identities"
        default_permissions = ("view",)
        constraints = (models.UniqueConstraint(fields=["issuer", "subject"], name="exulu_one_user_per_subject"),)

    def __str__(self) -> str:
        return f"Identity of user {self.user_id}"  # A name here would stay in Django's admin log.


class GroupLink(models.Model):
    """The provider's group that an administrator has named on a group. An empty name is the same as no row."""

    group = models.OneToOneField(Group, models.CASCADE, related_name="exulu_link")
    from_provider = models.CharField("follows the provider's group", max_length=MAX_GROUP_CHARS, blank=True)

    history = HistoricalRecords(bases=[changes.Record])

    class Meta:
        default_permissions = ("view", "change")

    def __str__(self) -> str:
        try:
            return str(self.group)
        except ObjectDoesNotExist:
            return "A deleted group"


class SignInLink(models.Model):
    """A link that signs its user in once. Using it deletes the row."""

    digest = models.CharField(max_length=64, primary_key=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"A sign-in link until {self.expires_at}"
