import contextlib
import functools
import hashlib
import json
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from tools_app.agents import access
from tools_app.calls import refusals
from tools_app.calls.repeating import listeners
from tools_app.definition import config, plain_json
from tools_app.definition.errors import Forbidden, Refusal, Unauthenticated, Unavailable
from tools_app.models import Origin
from tools_app.people import confinement, origins, scopes, tokens
from tools_app.runtime import database, handoff

INVALID_REQUEST = -32600


class NotWrapped(Refusal):
    status, code = 501, "not_wrapped"


class PostOnly(Refusal):
    """We refuse a GET, which the SDK would hold open for good with nothing to send on it."""

    status, code = 405, "method_not_allowed"


@csrf_exempt
@login_not_required
@transaction.non_atomic_requests
def endpoint(request: HttpRequest, agent: str) -> HttpResponse:
    if not config.current().mcp:
        raise Http404
    caller = None
    try:
        caller = _caller(request)
        _hand_over(request, caller, agent)
    except Refusal as refusal:
        _log(refusal, request, caller, agent)
        return _refused(request, refusal)
    except database.UNAVAILABLE:
        database.close()
        return _refused(request, Unavailable("The database is unavailable.", retry_after=2))
    return HttpResponse()


def _caller(request: HttpRequest) -> tokens.Caller:
    own = (config.current().public_url, f"{request.scheme}://{request.get_host()}")
    origin = request.META.get("HTTP_ORIGIN")
    if origin and origin not in own and not origins.is_allowed(origin):
        raise Forbidden("Pages from this Origin may not call the server.")
    caller = tokens.caller_of(request)
    if caller is None:
        raise Unauthenticated("Send a token in the header Authorization: Bearer <token>")
    return caller


def _hand_over(request: HttpRequest, caller: tokens.Caller, agent: str) -> None:
    confinement.require_agent(caller.user, agent)
    body, message, arguments = request.body, _message(request), None
    if message.get("method") == "tools/call":
        caller.require(scopes.CALL)  # The pipeline checks access to the agent.
        # Some clients pass on a model's arguments as JSON text. The pipeline reads that, but the SDK would refuse it.
        params = message.get("params")
        if isinstance(params, dict) and isinstance(params.get("arguments"), str):
            arguments = params.pop("arguments")
            body = json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
    elif message.get("method") == "notifications/cancelled" and isinstance(message.get("params"), dict):
        # A client of the 2025 revisions gives up in this way, and may leave the request's connection open.
        listeners.cancel(_name_of_request(message["params"].get("requestId"), request, caller))
    else:
        caller.require(scopes.READ)
        access.agent_for(caller.user, agent)
    if request.method != "POST":
        raise PostOnly("Send a POST. The server has no sessions to end, and no stream to listen to.")
    rest_of_reply = handoff.of(request)
    if rest_of_reply is None:
        raise NotWrapped("MCP needs an ASGI server, and the project's application inside tools_app.asgi.wrap().")
    if not rest_of_reply.has_room(caller.user.pk):
        raise Unavailable("Too many clients are waiting on this server.", retry_after=2)
    if message.get("jsonrpc") != "2.0":  # The SDK gives the answer.
        _log(Refusal("The body is not a JSON-RPC 2.0 message."), request, caller, agent)
    from tools_app.mcp import server

    listener = listeners.Listener(_name_of_request(message.get("id"), request, caller))
    rest_of_reply.application = functools.partial(server.serve, server.Visit(caller, agent, listener, arguments), body)


def _name_of_request(request_id: object, request: HttpRequest, caller: tokens.Caller) -> str:
    """A name by which any process knows a client's request. Each client numbers its requests by itself."""
    known_by = [request.path, request.headers.get("Authorization"), str(caller.user.pk), str(request_id)]
    return hashlib.sha256(json.dumps(known_by).encode()).hexdigest()[:16]


def _message(request: HttpRequest) -> dict[str, Any]:
    with contextlib.suppress(ValueError):  # The SDK answers what is malformed.
        message = plain_json.loads(request.body)
        if isinstance(message, dict):
            return message
    return {}


def _log(refusal: Refusal, request: HttpRequest, caller: tokens.Caller | None, agent: str) -> None:
    match _message(request) if caller else None:
        case {"method": "tools/call", "params": {"name": str(tool)}}:
            pass
        case _:
            tool = ""
    refusals.log(refusal, caller.user if caller else None, Origin.MCP, agent, tool)


def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    error = {"code": INVALID_REQUEST, "message": refusal.detail}
    response = JsonResponse({"jsonrpc": "2.0", "id": None, "error": error}, status=refusal.status)
    if isinstance(refusal, PostOnly):
        response["Allow"] = "POST"
    if refusal.retry_after:
        response["Retry-After"] = refusal.retry_after
    if isinstance(refusal, Unauthenticated) or refusal.code == "insufficient_scope":
        metadata = request.build_absolute_uri(f"/.well-known/oauth-protected-resource{request.path}")
        challenge = f'resource_metadata="{metadata}", scope="{" ".join(scopes.DEFAULT)}"'
        if "HTTP_AUTHORIZATION" in request.META:
            error_code = "invalid_token" if refusal.status == 401 else refusal.code
            challenge = f'error="{error_code}", {challenge}'
        response["WWW-Authenticate"] = f"Bearer {challenge}"
    return response
