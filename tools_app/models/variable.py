from typing import Any

from django.core.validators import RegexValidator
from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver
from simple_history.models import HistoricalRecords

from tools_app.models import changes, encryption


class Variable(models.Model):
    """A named value that settings refer to. Read and write it as `value`, after setting `secret`."""

    name = models.CharField(
        max_length=100,
        unique=True,
        validators=[RegexValidator(r"\A[A-Za-z0-9_.-]+\Z", "Use letters, digits, '_', '.' and '-'.")],
    )
    description = models.CharField(max_length=500, blank=True)
    secret = models.BooleanField(
        default=True, help_text="A secret is encrypted, never shown again, and masked in what tools give back."
    )
    plain_value = models.TextField("value", blank=True, editable=False)
    ciphertext = models.TextField(blank=True, editable=False)

    history = HistoricalRecords(bases=[changes.Record], excluded_fields=["ciphertext"])

    class Meta:
        ordering = ("name",)
        permissions = (("use_variable", "Can change the settings of tools that are given a variable"),)
        constraints = (
            models.CheckConstraint(
                condition=models.Q(secret=True, plain_value="") | models.Q(secret=False, ciphertext=""),
                name="exulu_secret_is_encrypted",
            ),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def value(self) -> str:
        if self.ciphertext:
            return encryption.decrypt(self.ciphertext, what=f"the variable {self.name!r}")
        return self.plain_value

    @value.setter
    def value(self, text: str) -> None:
        if self.secret:
            self.plain_value = ""
            self.ciphertext = encryption.encrypt(text)
        else:
            self.plain_value = text
            self.ciphertext = ""

    @property
    def has_value(self) -> bool:
        """False for a secret that was never entered."""
        return bool(self.ciphertext) or not self.secret

    @property
    def is_readable(self) -> bool:
        """False for a secret that none of the encryption keys opens."""
        try:
            self.value  # noqa: B018 - decrypts
        except encryption.EncryptionKeyError:
            return False
        return True


@receiver(post_save, sender=Variable)
def _forget_plain_values(instance: Variable, **kwargs: Any) -> None:
    """A value that turns out to be a secret must not stay readable in the history.

    That goes for a deleted variable that ever had this name too, since making it anew is how people mend the slip.
    """
    if instance.secret:
        namesakes = Variable.history.filter(name=instance.name).exclude(id__in=Variable.objects.values("pk"))
        # Marked secret, so that restoring one asks for a value and doesn't pass for an empty one.
        Variable.history.filter(id__in=namesakes.values("id")).update(plain_value="", secret=True)
        instance.history.exclude(plain_value="").update(plain_value="")
