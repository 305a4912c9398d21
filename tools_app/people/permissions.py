"""Django's own permissions for a model, with a refusal that names the one which is missing."""

from django.db import models

from tools_app.definition.errors import Forbidden
from tools_app.models.fields import User


def require(user: User, action: str, model: type[models.Model]) -> None:
    """Raise `Forbidden` unless the user has Django's own permission, such as "change", for the model."""
    if not user.has_perm(f"{model._meta.app_label}.{action}_{model._meta.model_name}"):
        raise Forbidden(f"This needs the permission “Can {action} {model._meta.verbose_name}”.")


def may_view(user: User, model: type[models.Model]) -> bool:
    """As in the admin, whoever may change a model may see it."""
    return any(user.has_perm(f"{model._meta.app_label}.{it}_{model._meta.model_name}") for it in ("view", "change"))


def require_view(user: User, model: type[models.Model]) -> None:
    if not may_view(user, model):
        require(user, "view", model)
