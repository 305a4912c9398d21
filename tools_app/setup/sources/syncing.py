"""Asks a source what tools it has, and stores how they differ from those accepted. Models see no change yet.

    syncing.sync("notes", user=request.user)     # waits for the source
    syncing.begin("notes", user=request.user)    # doesn't

A sync that fails changes nothing but the source's health.
"""

import dataclasses
import logging
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from tools_app import sources
from tools_app.catalog import source_setup
from tools_app.definition import plain_json
from tools_app.definition.errors import NotFound, ToolError
from tools_app.models import ProposedTool, Source, SourceState
from tools_app.models.fields import User
from tools_app.models.source import Auth, CallProblem, Difference, Health, SourceKind
from tools_app.runtime import masking, threads
from tools_app.setup.sources import accepting, checking, sessions, signing_in
from tools_app.sources.base import Endpoint, Listing, SignIn, SourceUnavailable, Unauthorized, quoted

logger = logging.getLogger(__name__)

EVERY = timedelta(days=1)
AFTER_A_FAILURE = timedelta(hours=1)
LEASE = timedelta(minutes=3)  # Longer than all of a sync's own time limits together.


@dataclass
class Findings:
    """What one look at a source has shown. There is a `listing` if it worked, and a `problem` if not."""

    health: Health = Health.WORKING
    problem: str = ""
    listing: Listing | None = None
    sign_in: SignIn | None = None
    user_id: Any = None  # Whose credential was used.
    wanted_auth: Auth | None = None  # If it was asked with no sign-in and wants one, the kind that it seems to take.


def sync(source_id: str, *, user: User | None = None) -> SourceState:
    """If each user has their own credential, that of `user` is used, or else that of whoever synced it last."""
    source = Source.objects.select_related("state").filter(pk=source_id).first()
    if not source:
        raise NotFound(f"There is no source {source_id[:64]!r}.")
    try:
        found = look(source, source.state, user)
        problem = signing_in.register(source)
        if problem:
            found.health, found.problem = Health.FAILING, problem
        record(source, found, is_asked_for=user is not None)
    finally:
        SourceState.objects.filter(pk=source_id).update(syncing_until=None)
    sessions.end_idle(source)
    return SourceState.objects.filter(pk=source_id).first() or source.state


def begin(source_id: str, *, user: User | None = None) -> bool:
    """Sync on another thread, once the transaction has committed. Returns False if a sync is under way already."""
    now = timezone.now()
    free = SourceState.objects.filter(Q(syncing_until=None) | Q(syncing_until__lt=now), pk=source_id)
    is_ours = bool(free.update(syncing_until=now + LEASE, next_sync_at=now + AFTER_A_FAILURE))
    if is_ours:
        transaction.on_commit(lambda: threads.in_background(lambda: sync(source_id, user=user)))
    return is_ours


def due() -> list[str]:
    """Claim the source whose daily sync is most overdue, if any. Of several processes, one gets it."""
    now = timezone.now()
    # The sync that was to find out whether a failing source is back may have ended with its process.
    was_cut_off = Q(syncing_until__lt=now, call_problem__gt="")
    overdue = SourceState.objects.filter(Q(next_sync_at__lt=now) | was_cut_off).exclude(syncing_until__gte=now)
    first = overdue.order_by("next_sync_at").values_list("pk", flat=True)[:1]
    claim = {"next_sync_at": now + AFTER_A_FAILURE, "syncing_until": None}
    claimed = [each for each in first if overdue.filter(pk=each).update(**claim)]
    if claimed:
        sessions.forget_old(claimed[0])
    return claimed


def look(source: Source, state: SourceState, user: User | None = None) -> Findings:
    """Ask the source, which need not be stored. This is what tests a connection."""
    kind, found, used = sources.kind_of(source.kind), Findings(), []

    given: list[str | None] = []
    named = signing_in.name_in_headers(source, user or state.synced_as)

    def listed(secret: str | None) -> Listing:
        given.append(secret)
        used.extend(Endpoint.of(source).spellings(secret))
        mask = masking.Mask(used)
        with masking.hidden_from_logs(mask):
            return _masked(kind.tools(source, secret), mask)

    try:
        if source_setup.names_its_endpoints(source):
            found.sign_in = _usable(kind.sign_in(source), source)
        found.listing, found.user_id = signing_in.with_secret(source, state, user, listed)
        if named and found.user_id is None:
            found.user_id = named.pk
    except Unauthorized as refusal:
        if not source.has_credential:
            found.wanted_auth = _wanted_auth(source, refusal)
        found.health, found.problem = _turned_away(source, refusal, found.wanted_auth, was_sent=any(given))
    except ToolError as error:
        found.health, found.problem = Health.FAILING, masking.Mask(used)(plain_json.storable(str(error)))
    except Exception:
        logger.exception("Syncing the source %s crashed.", source.pk)
        found.health, found.problem = Health.FAILING, "Reading its tools crashed. The server's log says why."
    return found


def record(source: Source, found: Findings, *, is_asked_for: bool = False) -> None:
    """Store the findings, unless the source was changed or deleted while they were made."""
    with transaction.atomic():
        # A new proposal needs a lock on its source. Taking that one last would deadlock with whoever accepts.
        state = accepting.lock(source)
        if state is None or state.target != signing_in.target_of(source):
            return
        now = timezone.now()
        _note_health(source, state, found, is_asked_for=is_asked_for)
        if found.sign_in and found.sign_in == state.sign_in:
            state.proposed_sign_in = None
        elif found.sign_in:
            state.proposed_sign_in = found.sign_in
        if found.listing:
            state.synced_at, state.left_out, state.synced_as_id = now, found.listing.left_out, found.user_id
            state.other_origins = found.listing.other_origins
            if state.routes != found.listing.routes:
                state.routes, state.stamp = found.listing.routes, uuid.uuid4()
            _propose(source, found.listing)
        state.save()


def _note_health(source: Source, state: SourceState, found: Findings, *, is_asked_for: bool) -> None:
    """Calls know better than a sync. Reading a document says nothing of its API, and a server may list and not work."""
    now, is_mcp = timezone.now(), source.kind == SourceKind.MCP
    is_working = found.health == Health.WORKING
    was_away = state.problem or state.call_problem == CallProblem.UNAVAILABLE
    if is_mcp and is_working and (was_away or is_asked_for):  # The server is back, or somebody has seen to it.
        state.call_problem = ""
    awaits_a_call = is_working and not is_mcp and state.synced_at and state.health == Health.UNKNOWN
    if not (state.call_problem or awaits_a_call):
        state.health, state.checked_at = found.health, now
    state.problem = found.problem

    state.next_sync_at = now + EVERY
    if found.health == Health.FAILING and state.call_problem and is_mcp:
        state.next_sync_at = now
    elif found.health == Health.FAILING:
        state.next_sync_at = now + AFTER_A_FAILURE


def _propose(source: Source, listing: Listing) -> None:
    accepted = {row.name: row for row in source.tools.filter(is_gone=False).defer("schema", "shown", "detail")}
    wanted = {
        name: ProposedTool(name=name, difference=Difference.CHANGED if name in accepted else Difference.NEW, **content)
        for name, content in listing.tools.items()
        if name not in accepted or accepted[name].digest != content["digest"]
    }
    for name in accepted.keys() - listing.tools.keys():
        about = {field: getattr(accepted[name], field) for field in ("title", "description", "tags", "route", "digest")}
        wanted[name] = ProposedTool(name=name, difference=Difference.GONE, **about)
    # A proposal that is still the same keeps its row, so a page that shows it stays true, and so does declining it.
    outdated = []
    for key, name, difference, digest in source.proposals.values_list("pk", "name", "difference", "digest"):
        if name in wanted and (wanted[name].difference, wanted[name].digest) == (difference, digest):
            del wanted[name]
        else:
            outdated.append(key)
    source.proposals.filter(pk__in=outdated).delete()
    for each in wanted.values():
        each.source_id = source.pk
    ProposedTool.objects.bulk_create(wanted.values(), batch_size=100)


def _usable(sign_in: SignIn | None, source: Source) -> SignIn:
    needed = ("authorization_url", "token_url") if source.auth == Auth.OAUTH else ("token_url",)
    if not sign_in or not all(name in sign_in for name in needed) or not plain_json.is_plain(dict(sign_in)):
        raise SourceUnavailable(f"The source {source.pk} doesn't say where to sign in. Give the provider's URLs.")
    for name, url in sign_in.items():
        if name.endswith("_url"):
            problem = checking.endpoint_problem(str(url))
            if problem:
                raise SourceUnavailable(f"The source {source.pk} names {quoted(url)} for signing in. {problem}")
    return sign_in


def _masked(listing: Listing, mask: masking.Mask) -> Listing:
    """A definition goes to every user's model, so one that echoes the credential is not imported."""
    for name, content in list(listing.tools.items()) if mask.secrets else ():
        text = plain_json.dumps([name, content])
        if mask(text) != text:
            del listing.tools[name]
            listing.leave_out(name, "Its definition holds the credential that we signed in with.")
    left_out = {mask(name): mask(why) for name, why in listing.left_out.items()}
    routes = [{part: mask(text) for part, text in route.items()} for route in listing.routes]
    return dataclasses.replace(listing, left_out=left_out, routes=routes)


def _turned_away(source: Source, refusal: Unauthorized, wanted: Auth | None, *, was_sent: bool) -> tuple[Health, str]:
    if wanted:
        return Health.NEEDS_SIGN_IN, f"It wants a sign-in {_WAYS[wanted]}."
    if source.auth in (Auth.OAUTH, Auth.USER_KEY):
        step = "enter their own key"
        if source.auth == Auth.OAUTH:
            step = "connect their own account"
        lead = "It rejected the credential. " if was_sent else ""
        return Health.NEEDS_SIGN_IN, f"{lead}To read its tools, an administrator must {step} on its page."
    if was_sent or source.auth == Auth.NONE:
        return Health.FAILING, str(refusal)
    return Health.NEEDS_SIGN_IN, "Its sign-in has yet to be accepted."


def _wanted_auth(source: Source, refusal: Unauthorized) -> Auth:
    try:
        if sources.kind_of(source.kind).sign_in(source):
            return Auth.OAUTH
        return Auth.KEY
    except ToolError:
        if "resource_metadata" in refusal.challenge:
            return Auth.OAUTH
        return Auth.KEY


_WAYS = {
    Auth.OAUTH: "by OAuth, so that each user connects their own account",
    Auth.KEY: "with a key: one for everybody, or each user's own",
}
