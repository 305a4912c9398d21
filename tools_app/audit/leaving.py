"""What happens when a user is deleted, in the admin or by any code: their record stays, but nothing goes on."""

from typing import Any

from django.conf import settings
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from tools_app.calls import states
from tools_app.calls.timeline import Kind
from tools_app.credentials import connections
from tools_app.models import Call, Connection, Conversation, StoredFile
from tools_app.models.fields import User


@receiver(pre_delete, sender=settings.AUTH_USER_MODEL)
def _end_what_is_theirs(instance: User, **kwargs: Any) -> None:
    list(Conversation.objects.filter(user=instance).select_for_update().values_list("pk"))  # A turn locks these first.
    states.cancel_all(Call.objects.filter(user=instance), Kind.USER_DELETED)
    StoredFile.objects.filter(conversations__user=instance).whole().update(due_at=timezone.now())
    for connection in Connection.objects.filter(user=instance):
        connections.disconnect(connection)
