"""The passwordless users that belong to an application."""

import secrets
from typing import Any

from django.contrib.auth import get_user_model
from django.db import IntegrityError, models, transaction
from django.utils.text import slugify

from tools_app.models import ApplicationUser
from tools_app.models.fields import User


def user_of(application: Any, external_id: str = "") -> User:
    """The application's user with that id, made on first use. With no id, its service user."""
    marks = ApplicationUser.objects.select_related("user").filter(application=application, external_id=external_id)
    mark = marks.first()
    if mark:
        return mark.user
    try:
        with transaction.atomic():
            user = _create(application, "user" if external_id else "service")
            ApplicationUser.objects.create(user=user, application=application, external_id=external_id)
            return user
    except IntegrityError:
        mark = marks.first()
        if mark:  # Another request made it first.
            return mark.user
        raise


def _create(application: Any, kind: str) -> User:
    """The name is random, so it is never that of an account that exists or that somebody could register first."""
    model: Any = get_user_model()
    name = f"{kind}-{slugify(application.name)[:40] or application.pk}-{secrets.token_hex(6)}"
    if isinstance(model._meta.get_field(model.USERNAME_FIELD), models.EmailField):
        name += "@applications.invalid"
    user = model(**{model.USERNAME_FIELD: name})
    user.set_unusable_password()
    user.save()
    return user
