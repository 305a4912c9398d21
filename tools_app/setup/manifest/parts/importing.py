"""A new source's first tools. They are accepted unread, since whoever applies the file has chosen to trust it."""

import zlib
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from django.db.models import QuerySet

from tools_app.catalog import source_setup
from tools_app.models import Source, SourceDocument, SourceState, SourceTool
from tools_app.models.fields import User
from tools_app.models.source import Auth, Health, SourceKind
from tools_app.people import permissions
from tools_app.runtime import addresses
from tools_app.setup.manifest.applier import Applier
from tools_app.setup.manifest.reading import Entry
from tools_app.setup.sources import accepting, describing, signing_in, syncing


class Look(NamedTuple):
    target: str  # Where we looked.
    found: syncing.Findings


def without_tools(applier: Applier, entries: dict[str, Entry]) -> list[Source]:
    """The file's sources that have no tools yet, each with all that is needed to ask it."""
    rows = _toolless().select_related("state", "key", "client_secret").in_bulk(list(entries))
    for name, row in rows.items():
        row.header_variables()  # They are read now, like its key, since the file may be what makes them.
        applier.require(entries[name], partial(_require_may_accept, row))
    for stored in SourceDocument.objects.filter(pk__in=rows):
        rows[stored.pk].new_document = zlib.decompress(stored.content)
    return list(rows.values())


def _require_may_accept(source: Source, user: User) -> None:
    """We check this before the source is asked, since asking sends its credential."""
    permissions.require(user, "change", Source)
    if source_setup.names_its_endpoints(source):
        accepting.require_may_accept_sign_in(user)


def look(row: Source, entry: Entry) -> Look:
    """Raises `ManifestError`. A secret that is still empty is no error, or an export could never make its variable."""
    row._state.adding, target = True, signing_in.target_of(row)
    needed = [row.key, row.client_secret, *row.header_variables().values()]
    empty = [each for each in needed if each and not each.has_value]
    if empty:
        problem = f"To read its tools, give the variable {empty[0]} its value, and apply the file again."
        return Look(target, syncing.Findings(Health.NEEDS_SIGN_IN, problem))
    found = syncing.look(row, row.state)
    if found.sign_in and not row.state.sign_in and row.auth == Auth.CLIENT_CREDENTIALS:
        row.state.sign_in = found.sign_in
        found = syncing.look(row, row.state)
    if found.health == Health.FAILING or found.wanted_auth:
        raise entry.error(describing.printable(found.problem))
    if row.kind == SourceKind.OPENAPI and not row.url and addresses.problem_with(_named_address(found)):
        raise entry.error("the document names no address that can be used for the API. Give it as `url`.")
    return Look(target, found)


def accept_first(applier: Applier, row: Source, look: Look) -> None:
    if signing_in.target_of(row) != look.target or not _toolless().filter(pk=row.pk).exists():
        return  # Somebody has changed or synced it since we looked.
    if row.kind == SourceKind.OPENAPI and not row.url:  # It is stored, so that no later document can change it.
        row.url = _named_address(look.found)
        applier.writer.save(row)
    syncing.record(row, look.found)
    state = SourceState.objects.get(pk=row.pk)
    if not state.sign_in:
        applier.changes += [f"{it[:2]}sources.{row}, {it[2:]}" for it in describing.sign_in(state)]
        accepting.accept_sign_in(row, by=applier.by)
    for note in [*filter(None, [describing.printable(look.found.problem)]), *describing.left_out(state)]:
        applier.notes.append(f"{row}: {note}")
    taken = accepting.accept(row, by=applier.by)
    if taken:
        applier.changes.append(f"+ sources.{row}.tools: {len(taken)} imported")


def awaited(tool_ids: Collection[str]) -> set[str]:
    """Those of the ids that may belong to a source whose tools can't be read until somebody signs in there."""
    if not tool_ids:
        return set()
    waiting = _toolless().filter(state__health=Health.NEEDS_SIGN_IN)
    prefixes = tuple(f"{source.pk.replace('-', '_')}_" for source in waiting)
    return {each for each in tool_ids if each.startswith(prefixes)}


def _toolless() -> QuerySet[Source]:
    return Source.objects.exclude(pk__in=SourceTool.objects.filter(is_gone=False).values("source"))


def _named_address(found: syncing.Findings) -> str:
    if found.listing:
        return str(found.listing.suggested["url"])
    return ""
