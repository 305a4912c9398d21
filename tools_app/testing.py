"""Runs the real pipeline inside a plain pytest-django test, on the test's own thread.

Each function gives an `Outcome`. A call that fails doesn't raise: look at `status` and `error`.
"""

import atexit
import functools
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group

from tools_app.calls import decide, direct
from tools_app.calls import submit as pipeline
from tools_app.calls.approving import decisions
from tools_app.calls.order import Order
from tools_app.calls.running.run import Run
from tools_app.calls.telling import representation
from tools_app.credentials import connections, user_keys
from tools_app.credentials.provider import Grant
from tools_app.definition.oauth import OAuthToken
from tools_app.definition.results import Outcome
from tools_app.definition.tool import ExuluTool
from tools_app.files import storage
from tools_app.models import Agent, AgentTool, Approver, Call, Origin, Rule, Variable
from tools_app.models.rule import Then
from tools_app.setup import manifest

__all__ = ["add_rule", "approve", "deny", "set_up", "steps", "submit"]

NAME = "exulu-test"  # It names the agent, the reviewer group, and the user if none is given.

_submitted: dict[str, ExuluTool] = {}  # These are kept here so that a test's tool needn't be registered.


def submit(
    tool: ExuluTool,
    inputs: object = None,
    *,
    user: Any = None,
    config: Mapping[str, Any] | None = None,
    oauth: str | OAuthToken | None = None,
    user_key: str | None = None,
    conversation: str | None = None,
    project: str | None = None,
    items: Sequence[str] | None = None,
    editable: Sequence[str] = (),
) -> Outcome:
    """Call the tool as a REST client would, approval included. `config` gives a variable's value itself.

    `oauth` connects the user with that access token, and `user_key` gives them that key. Without it, a tool that needs
    one waits for it.
    """
    user = user or _user(NAME)
    set_up(tool, user=user, config=config, oauth=oauth, user_key=user_key, editable=editable)
    order = Order(
        tool=tool,
        agent_id=NAME,
        user=user,
        origin=Origin.TEST,
        inputs=direct.as_sent(inputs, user),
        conversation=conversation,
        project=project,
        items=items,
    )
    return _see_through(*pipeline.submit_direct(order))


def set_up(
    tool: ExuluTool,
    *,
    user: Any = None,
    config: Mapping[str, Any] | None = None,
    oauth: str | OAuthToken | None = None,
    user_key: str | None = None,
    editable: Sequence[str] = (),
) -> None:
    """Prepare a tool as `submit` does, without calling it. Use it for the tools that are another's steps."""
    user = user or _user(NAME)
    if oauth and tool.oauth:
        token = OAuthToken(oauth) if isinstance(oauth, str) else oauth
        granted = list(token.scopes or tool.oauth.scopes)
        grant = Grant(access_token=token.access_token, scopes=granted, extra=dict(token.extra))
        connections.store(user.pk, tool.oauth.provider, grant)
    if user_key and tool.user_key:
        user_keys.store(user.pk, tool.user_key, user_key)
    storage.fallback_url = Path(_folder_for_files().name).as_uri()
    _configure(tool, config or {}, editable)
    _submitted[tool.id] = tool


def add_rule(tool: ExuluTool, **rule: Any) -> None:
    """Put a registered tool under a rule, with the keys that a manifest has. Its reviewers need no group."""
    if rule.get("then") == Then.REVIEW:
        rule.setdefault("reviewer_group", NAME)
    name = rule.pop("name", f"rule_{Rule.objects.count() + 1}")
    manifest.apply(json.dumps({"rules": {name: {"tools": [tool.id], **rule}}}))


def approve(
    call: Outcome, *, by: Any = None, remember: bool = False, changes: Mapping[str, Any] | None = None
) -> Outcome:
    """Approve a waiting call, or the step that it waits for, and run it on unless it needs more approvals.

    `by` is the call's user by default, or a new reviewer if it needs one.
    """
    row, by = _with_decider(call, by)
    approved = decide.approve(row, by=by, remember=remember, changes=changes, edits=row.edits, start=lambda call: None)
    return _run_on(call, approved)


def deny(call: Outcome, *, by: Any = None, reason: str = "") -> Outcome:
    row, by = _with_decider(call, by)
    return _run_on(call, decide.deny(row, by=by, reason=reason))


def steps(call: Outcome) -> list[Outcome]:
    """The steps that the call has made so far, in order."""
    return [representation.as_outcome(step) for step in Call.objects.steps_of(call.call_id)]


def _run_on(asked: Outcome, decided: Call) -> Outcome:
    """Run the call that was decided, and then those above it, up to the one that the test holds."""
    while (outcome := _see_through(decided, None)).call_id != asked.call_id:
        decided = Call.objects.get(pk=str(decided.parent_id))
    return outcome


@functools.cache
def _folder_for_files() -> tempfile.TemporaryDirectory[str]:
    """A project that has no storage for files gets this folder, until its tests end."""
    folder = tempfile.TemporaryDirectory(prefix="exulu-files-")
    atexit.register(folder.cleanup)
    return folder


def _see_through(call: Call, run: Run | None) -> Outcome:
    for _ in direct.run_until_settled(_submitted.get(call.tool_id), call, run):
        pass
    return representation.as_outcome(call)


def _configure(tool: ExuluTool, config: Mapping[str, Any], editable: Sequence[str]) -> None:
    params = {param.name: param for param in tool.config}
    unknown = set(config) - set(params)
    if unknown:
        raise TypeError(f"Tool {tool.id!r} has no config param {min(unknown)!r}.")
    values, variables = {}, {}
    for name, value in config.items():
        if params[name].type == "variable":
            variable = Variable.objects.get_or_create(name=f"{tool.id}.{name}"[-100:])[0]
            variable.value = value
            variable.save()
            variables[name] = variable.pk
        else:
            values[name] = value
    agent = Agent.objects.get_or_create(pk=NAME, defaults={"name": "Test", "open_to_all": True})[0]
    reviewers = Group.objects.get_or_create(name=NAME)[0]
    row = {"enabled": True, "config": values, "variables": variables, "reviewer_group": reviewers}
    row["editable"] = list(editable)
    AgentTool.objects.update_or_create(agent=agent, tool_id=tool.id, defaults=row)


def _with_decider(outcome: Outcome, by: Any) -> tuple[Call, Any]:
    call = Call.objects.get(pk=outcome.call_id)
    if call.is_waiting and call.blocked_on:
        call = Call.objects.get(pk=call.blocked_on["action"]["call"])
    if call.approver != Approver.REVIEWER:
        return call, by or call.user
    earlier = sum(each.role == Approver.REVIEWER for each in decisions.of(call))
    by = by or _user(f"{NAME}-reviewer{earlier + 1 if earlier else ''}")
    by.groups.add(*call.groups_asked)
    return call, by


def _user(name: str) -> Any:
    model: Any = get_user_model()
    return model._default_manager.get_or_create(**{model.USERNAME_FIELD: name})[0]
