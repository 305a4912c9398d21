"""Accepting what a sync has proposed. From then on, models see it.

A page passes the keys of the proposals that it showed. A proposal that changes gets another key, so nobody accepts what
they haven't seen.
"""

import re
import unicodedata
import uuid
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from django.db import transaction
from django.utils import timezone

from tools_app import catalog
from tools_app.definition.errors import Conflict
from tools_app.models import AgentTool, ProposedTool, RememberedApproval, Source, SourceState, SourceTool, ToolsetTool
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.models.source import Difference, digest
from tools_app.setup import use_variable, writer
from tools_app.sources.openapi import operations

MAX_ID_CHARS = 64
STALE = "The source has been synced or changed since you looked, so nothing was accepted. Look again."


@transaction.atomic
def accept(source: Source, keys: Collection[int] | None = None, *, by: User | None = None) -> list[ProposedTool]:
    """Accept the proposals with these keys, or all that aren't declined. Raises `Conflict` if one is gone."""
    _lock(source)
    if keys is None:
        proposals = source.proposals.filter(is_declined=False)
    else:
        proposals = source.proposals.filter(pk__in=keys)
    taken = list(proposals)
    if keys is not None and len(taken) != len(set(keys)):
        raise Conflict(STALE)
    if not taken:
        return []
    ids = ids_for(source, [each.name for each in taken])
    when = {"accepted_at": timezone.now(), "accepted_by": by.get_username() if by else ""}
    gone = [ids[each.name] for each in taken if each.difference == Difference.GONE]
    SourceTool.objects.filter(pk__in=gone).update(is_gone=True, **when)
    rows = [
        SourceTool(id=ids[each.name], source=source, name=each.name, **each.content(), **when)
        for each in taken
        if each.difference != Difference.GONE
    ]
    fields = [*SourceTool.CONTENT, "is_gone", *when]
    SourceTool.objects.bulk_create(rows, 100, update_conflicts=True, update_fields=fields, unique_fields=["id"])
    RememberedApproval.objects.filter(tool_id__in=ids.values()).delete()  # They were given for what the tool was.
    ProposedTool.objects.filter(pk__in=[each.pk for each in taken]).delete()
    _note(source, by, Kind.TOOLS_ACCEPTED, **counts(each.difference for each in taken))
    return taken


@transaction.atomic
def decline(source: Source, keys: Collection[int]) -> int:
    """These proposals no longer ask for attention. They can still be accepted."""
    _lock(source)
    return source.proposals.filter(pk__in=keys).update(is_declined=True)


@transaction.atomic
def accept_sign_in(source: Source, seen: str | None = None, *, by: User | None = None) -> bool:
    """Accept the OAuth endpoints that the source names, if any wait. `seen` is the `sign_in_key` that a page showed.

    The next sync registers a client there, if one is needed.
    """
    state = _lock(source)
    if by is not None and (seen is not None or state.proposed_sign_in):
        require_may_accept_sign_in(by)
    if not state.proposed_sign_in and seen == digest(state.sign_in):
        return False  # Somebody else has just accepted the same.
    if seen is not None and seen != sign_in_key(state):
        raise Conflict(STALE)
    if not state.proposed_sign_in:
        return False
    state.sign_in, state.proposed_sign_in, state.stamp = state.proposed_sign_in, None, uuid.uuid4()
    state.save()
    _note(source, by, Kind.SIGN_IN_ACCEPTED)
    return True


def require_may_accept_sign_in(user: User) -> None:
    if not use_variable.may_use_variables(user):
        raise use_variable.refusal("This accepts where a source signs in")


def sign_in_key(state: SourceState) -> str:
    return digest(state.proposed_sign_in)


def counts(differences: Iterable[str]) -> dict[str, int]:
    """How many are new, changed and gone."""
    counted = Counter(differences)
    return {difference: counted[difference] for difference in Difference.values}


def ids_for(source: Source, names: Collection[str]) -> dict[str, str]:
    """The id that each of these tools has, or would get if it were accepted now.

    Where names clash, the one that needs no rewriting keeps the plain id. The order of the source's list has no say.
    """
    known = dict(SourceTool.objects.filter(source=source.pk).values_list("name", "pk"))
    routes = dict(ProposedTool.objects.filter(source=source.pk).values_list("name", "route"))
    waiting = {*names, *routes} - known.keys()
    plain = {name: _plain(f"{source.pk}_{_in_latin_letters(name, routes.get(name))}") for name in waiting}
    prefix = _plain(source.pk)
    taken = {
        *catalog.in_code(),
        *SourceTool.objects.filter(pk__startswith=prefix).values_list("pk", flat=True),
        # An agent's row may be left from a tool that was in the code. Its switch must not pass to another tool.
        *AgentTool.objects.filter(tool_id__startswith=prefix).values_list("tool_id", flat=True),
        *ToolsetTool.objects.filter(tool_id__startswith=prefix).values_list("tool_id", flat=True),
        # A name must not come to mean two tools.
        *AgentTool.objects.filter(alias__startswith=prefix).values_list("alias", flat=True),
        *ToolsetTool.objects.filter(alias__startswith=prefix).values_list("alias", flat=True),
    }
    rivals = Counter(plain.values())
    for name, tool_id in plain.items():
        has_claim = rivals[tool_id] == 1 or tool_id == f"{prefix}_{name}"
        is_free = has_claim and tool_id not in taken and len(tool_id) <= MAX_ID_CHARS
        hashed = (f"{tool_id[: MAX_ID_CHARS - 9]}_{digest(source.pk, name, n)[:8]}" for n in range(len(taken) + 1))
        if is_free:
            known[name] = tool_id
        else:
            known[name] = next(each for each in hashed if each not in taken)
    return {name: known[name] for name in names}


def _in_latin_letters(name: str, route: str | None) -> str:
    """Accents are dropped. An operation that is named in another script is called by its method and path."""
    bare = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    words = "".join(filter(str.isalnum, bare))
    if route and not (words and words.isascii()):
        return operations.name_of(route)
    return bare


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", text)


def lock(source: Source) -> SourceState | None:
    """Lock the source and then its state, in the order in which a save does. Returns None if it has been deleted."""
    list(Source.objects.select_for_update().filter(pk=source.pk).values_list("pk"))
    return SourceState.objects.select_for_update().filter(pk=source.pk).first()


def _lock(source: Source) -> SourceState:
    state = lock(source)
    if state is None:
        raise Conflict("The source has been deleted.")
    return state


def _note(source: Source, by: User | None, kind: Kind, **values: Any) -> None:
    """Put a line into the history, which says who accepted what."""
    with writer.change(by, kind, **values) as change:
        change.mark(Source.objects.get(pk=source.pk))
