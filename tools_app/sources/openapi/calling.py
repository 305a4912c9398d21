"""One call of an operation. It sends its request once, and waits for the reply on the call's own thread."""

import time
from collections.abc import Generator

import httpx2

from tools_app.models.source import Auth
from tools_app.runtime import http
from tools_app.sources import outgoing
from tools_app.sources.base import Invocation
from tools_app.sources.openapi import replies, requests, routing, sending

GRACE_SECONDS = 5  # The run's own time limit comes first, so that the call ends as `timeout`.


def call(invocation: Invocation) -> Generator[object, None, object]:
    yield from ()  # An HTTP API reports no progress.
    endpoint = invocation.endpoint
    run = invocation.context._run
    assert run
    request = requests.build(endpoint.url, invocation.tool, invocation.inputs)
    routing.require_own_operation(
        invocation, requests.with_slashes_escaped(endpoint.url, invocation.tool, invocation.inputs)
    )
    seconds = run.deadline - time.monotonic() + GRACE_SECONDS
    exchange = http.Exchange(seconds=seconds, is_cancelled=lambda: run.stopped)
    # A key that was rejected can't be renewed, so for a key 401 is a reply like any other.
    takes_401 = endpoint.auth in (Auth.NONE, Auth.KEY)
    try:
        with sending.send(request, endpoint, invocation.secret, exchange, takes_401=takes_401) as (response, _):
            _require_scopes(response, invocation)
            return replies.result(response, invocation)
    except http.TimedOut as error:
        raise outgoing.failure(endpoint, str(error), has_left=error.has_left) from None


def _require_scopes(response: httpx2.Response, invocation: Invocation) -> None:
    """Raises `NeedsScopes` for a 403 that the user's consent could mend. Any other is a reply like the rest."""
    token = invocation.context.oauth
    if response.status_code != 403 or token is None or not invocation.endpoint.is_personal:
        return
    choices = invocation.tool.detail.get("scopes", [])
    named = outgoing.scopes_wanted(response)
    if named:
        choices = [named]
    if choices and not any(set(each) <= set(token.scopes) for each in choices):
        invocation.note_reply(403, response.headers)
        raise outgoing.needs_scopes(invocation.endpoint, choices[0])
