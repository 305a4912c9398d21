"""What a user's answer at a provider, or their key, means for the calls that wait for it."""

from dataclasses import dataclass, field, replace
from typing import Any

from tools_app import catalog
from tools_app.calls import states
from tools_app.calls.approving import decisions
from tools_app.calls.running import dispatch
from tools_app.calls.timeline import Fact, Kind
from tools_app.catalog.imported import ImportedTool
from tools_app.credentials import connections, kinds, provider, scopes, user_keys
from tools_app.definition.oauth import OAuthConfig
from tools_app.definition.tool import Credential
from tools_app.definition.user_key import UserKey
from tools_app.models import Call, ConsentAttempt, Status
from tools_app.models.call import Basis


@dataclass
class Consequences:
    going_on: list[Call] = field(default_factory=list)
    denied: list[Call] = field(default_factory=list)
    missing_scopes: list[str] = field(default_factory=list)


def waiting(user_id: Any, name: str) -> list[Call]:
    calls = Call.objects.brief().with_status([Status.AWAITING_AUTHORIZATION]).filter(user=user_id, provider=name)
    return list(calls.filter(blocked_on__isnull=True).order_by("created_at"))  # A paused call follows its child.


def credential_for(call: Call) -> Credential | None:
    """The credential that the call waited for, if its tool is the same and still needs that."""
    tool = catalog.find(call.tool_id)
    credential = None
    if tool and tool.revision == call.tool_revision:
        credential = tool.credential
    if not (credential and credential.provider == call.provider):
        return None
    if isinstance(credential, OAuthConfig) and call.wanted_scopes:
        return replace(credential, scopes=[*credential.scopes, *call.wanted_scopes])
    return credential


def config_for(call: Call) -> OAuthConfig | None:
    credential = credential_for(call)
    return credential if isinstance(credential, OAuthConfig) else None


def to_ask_for(call: Call) -> OAuthConfig | None:
    """Like `config_for`, with the scopes that the call's operation declares, unless an administrator has chosen some.

    A document may name more than the service needs, so the call isn't denied if they aren't granted.
    """
    config, tool = config_for(call), catalog.find(call.tool_id)
    if config and not config.scopes and isinstance(tool, ImportedTool):
        declared = tool.definition.detail.get("scopes")
        if declared:
            return replace(config, scopes=declared[0])
    return config


def key_given(user_id: Any, credential: UserKey, typed: str) -> Consequences:
    """The user has entered their key: store it, and let the calls that wait for it go on. Raises `InvalidInputs`."""
    user_keys.store(user_id, credential, typed)
    going_on = [call for call in waiting(user_id, credential.provider) if go_on(call)]
    for call in going_on:
        dispatch.start(call)
    return Consequences(going_on)


def given(attempt: ConsentAttempt, grant: provider.Grant) -> Consequences:
    """The user has consented: store the connection.

    The waiting calls that it covers go on. A call that the page listed, and that needs a scope which wasn't granted, is
    denied.
    """
    calls = waiting(attempt.user_id, attempt.provider)
    lacking = {call: _scopes_lacking(call, grant) for call in calls}
    old = connections.active(attempt.user_id, attempt.provider)
    config = connections.config_of(attempt.provider)
    is_narrower = False
    if old and config and old.bound_to == attempt.bound_to:
        is_narrower = bool(scopes.missing(config, grant.scopes, old.scopes))
    if not (is_narrower and all(lacking.values())):  # A grant that helps no call doesn't replace a wider one.
        connections.store(attempt.user_id, attempt.provider, grant, bound_to=attempt.bound_to)
    done = Consequences()
    for call, missing in lacking.items():
        if not missing:
            if go_on(call):
                dispatch.start(call)
                done.going_on.append(call)
        elif _deny(call, attempt, f"The user did not grant {', '.join(missing)} at {attempt.provider}."):
            done.denied.append(call)
            done.missing_scopes += [scope for scope in missing if scope not in done.missing_scopes]
    return done


def _scopes_lacking(call: Call, grant: provider.Grant) -> list[str]:
    config = config_for(call)
    if config is None:
        return []
    return scopes.missing(config, grant.scopes)


def declined(attempt: ConsentAttempt) -> Consequences:
    reason = f"The user declined to connect {attempt.provider}."
    return Consequences(
        denied=[call for call in waiting(attempt.user_id, attempt.provider) if _deny(call, attempt, reason)]
    )


def is_no_longer_needed(call: Call) -> bool:
    """Whether a waiting call can go on after all, because consent came just as it began to wait or its tool changed."""
    tool = catalog.find(call.tool_id)
    if tool is None or tool.revision != call.tool_revision:
        return bool(call.tool_revision)  # Its next check will fail it.
    credential = credential_for(call)
    if credential is None or call.user_id is None or kinds.of(credential).question(credential) != call.wanted_key:
        return True
    return connections.usable(call.user_id, credential) is not None


def go_on(call: Call) -> bool:
    return not states.expire_if_overdue(call) and states.move(call, Status.QUEUED, Fact(Kind.CONNECTED))


def _deny(call: Call, attempt: ConsentAttempt, reason: str) -> bool:
    """Deny the call if the consent page listed it. The user has said nothing about any other."""
    decision = decisions.as_fields(False, by=attempt.user, basis=Basis.PERSON, reason=reason)
    return str(call.pk) in attempt.call_ids and states.move(call, Status.DENIED, **decision)
