"""An administrator connects their own account to a source, with no call waiting, so that its tools can be read."""

from django.contrib.admin.utils import quote
from django.urls import NoReverseMatch, reverse

from tools_app.catalog import imported
from tools_app.models import ConsentAttempt, Source
from tools_app.models.fields import User


def may_sync(user: User) -> bool:
    return bool(user.has_perm("tools_app.change_source"))


def source_of(attempt: ConsentAttempt) -> Source | None:
    """The source from whose page the attempt was begun. Every other attempt has a call."""
    if attempt.call_ids:
        return None
    return imported.source_of_provider(attempt.provider)


def page_of(source_id: str) -> str:
    try:
        return reverse("admin:tools_app_source_overview", args=[quote(source_id)])
    except NoReverseMatch:  # A project's own admin site may not have our pages.
        return reverse("tools_app:connections")
