"""Trying what a source's form holds, without storing it: for “Test the connection”, and before a document is saved.

A trial waits for the source, so it runs in no transaction and locks no row.
"""

import functools
from collections.abc import Callable
from typing import Any

from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from tools_app.admin.sources import document
from tools_app.admin.sources.form import SourceForm
from tools_app.models import Source, SourceState
from tools_app.models.source import Auth, Health, SourceKind
from tools_app.setup.sources import signing_in, syncing
from tools_app.sources.base import Endpoint

TOOLS_SHOWN = 12
UNNAMED = "new"  # A file is tried as soon as it is chosen, which may be before its source is named.


def view(owner: Any, request: HttpRequest, object_id: str | None = None) -> HttpResponse:
    if not _may_save(owner, request, object_id):
        raise PermissionDenied
    form = _form(owner, request, object_id)
    if not form:
        raise Http404
    if not form.is_valid():
        return render(request, "admin/tools_app/source/trial.html", {"form": form})
    source, found = form.instance, _look(request, form)
    shown: dict[str, Any] = {"source": source, "found": found, "is_new": not object_id}
    shown["problem"] = found.problem.replace(f"source {UNNAMED} ", "source ")
    listing = found.listing
    if listing:
        titles = [each["title"] for each in listing.tools.values()]
        shown |= {"count": len(titles), "titles": titles[:TOOLS_SHOWN], "more": len(titles[TOOLS_SHOWN:])}
        shown["proposed"] = document.Proposed(listing.suggested, source)
        shown["barred"] = sorted(set(listing.other_origins) - Endpoint.of(source).origins)
    return render(request, "admin/tools_app/source/trial.html", shown)


def before_saving(owner: Any, save: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Read a new document before the form's own view, so that it can refuse a bad one and propose an address."""

    @functools.wraps(save)
    def reading_first(request: HttpRequest, object_id: str | None = None) -> HttpResponse:
        may_read = request.method == "POST" and _may_save(owner, request, object_id)
        form = _form(owner, request, object_id) if may_read else None
        if form and form.is_valid() and form.instance.kind == SourceKind.OPENAPI and form.has_another_document:
            found, reading = _look(request, form), document.reading_for(request)
            reading.problem = found.problem if found.health == Health.FAILING else ""
            reading.suggested = found.listing.suggested if found.listing else {}
        if object_id:
            return save(request, object_id=object_id)
        return save(request)

    return reading_first


def _may_save(owner: Any, request: HttpRequest, object_id: str | None) -> bool:
    return bool(owner.has_change_permission(request) if object_id else owner.has_add_permission(request))


def _form(owner: Any, request: HttpRequest, object_id: str | None) -> SourceForm | None:
    stored = None
    if object_id:
        stored = Source.objects.filter(pk=unquote(object_id).replace("\0", "?")).first()
    if object_id and not stored:
        return None
    document.keep_the_file(request)
    data = request.POST.copy()
    data["id"] = data.get("id") or UNNAMED
    return owner.get_form(request, stored, change=bool(stored))(data, instance=stored, is_trial=True)  # type: ignore[no-any-return]


def _look(request: HttpRequest, form: SourceForm) -> syncing.Findings:
    source = form.instance
    source._state.adding = True  # Or a token that is fetched for these settings would be kept for the stored ones.
    if source.auth == Auth.USER_KEY and form.has_changed():
        return syncing.look(source, SourceState())  # A user's key is forgotten if it is rejected, even for a typo here.
    known = SourceState.objects.filter(pk=source.pk, target=signing_in.target_of(source)).first()
    return syncing.look(source, known or SourceState(), request.user)
