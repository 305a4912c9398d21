"""What all the routes share: who is asking, what they sent, and how they are refused."""

import logging
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from django.core.exceptions import SuspiciousOperation
from django.db import transaction
from django.http import HttpResponse
from drf_spectacular.openapi import AutoSchema
from pydantic import BaseModel, ValidationError
from rest_framework import authentication, exceptions
from rest_framework.parsers import JSONParser
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from tools_app.api import problems
from tools_app.calls import refusals
from tools_app.definition import config, plain_json
from tools_app.definition.errors import Forbidden, Refusal, TooLarge, Unauthenticated, Unavailable, describe
from tools_app.models import Origin
from tools_app.people import confinement, tokens
from tools_app.people.sign_on import people
from tools_app.people.tokens import Caller
from tools_app.runtime import database

logger = logging.getLogger(__name__)

Shape = TypeVar("Shape", bound=BaseModel)


class MethodNotAllowed(Refusal):
    status, code = 405, "method_not_allowed"


class LengthRequired(Refusal):
    status, code = 411, "length_required"


class ServerError(Refusal):
    status, code = 500, "server_error"

    @property
    def model_output(self) -> str:
        return "The platform failed while handling the request. It may have taken effect: do not repeat it blindly."


class DatabaseAway(Unavailable):
    model_output = ServerError.model_output


class BearerToken(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, tokens.Caller] | None:
        caller = tokens.caller_of(request)
        return (caller.user, caller) if caller else None


class BrowserSession(authentication.SessionAuthentication):
    """A person who is signed in may do all that our own pages let them do."""

    def authenticate(self, request: Request) -> tuple[Any, tokens.Caller] | None:
        signed_in = super().authenticate(request)
        if not signed_in:
            return None
        people.identity_of(signed_in[0])  # Read now, because a reply may be written on the event loop.
        return signed_in[0], tokens.Caller.of(signed_in[0])


class Endpoint(APIView):
    scope: ClassVar[str]
    origin: ClassVar[Origin] = Origin.REST
    caller: Caller

    authentication_classes = (BearerToken, BrowserSession)
    permission_classes = throttle_classes = ()
    parser_classes = (JSONParser,)
    renderer_classes = (JSONRenderer,)
    versioning_class = metadata_class = None
    schema = AutoSchema()

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        # A call must be on record before it runs, whatever ATOMIC_REQUESTS says.
        return transaction.non_atomic_requests(super().as_view(**options))

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().dispatch(request, *args, **kwargs)
        del self.request, self.response  # A waiting client keeps its view in memory, and shouldn't keep these too.
        return response

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        if not isinstance(request.auth, Caller):
            raise Unauthenticated("Send a token in the header Authorization: Bearer <token>")
        self.caller = request.auth
        self.caller.require(self.scope)
        if "agent" in kwargs:
            confinement.require_agent(self.caller.user, kwargs["agent"])

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response.setdefault("Cache-Control", "no-store")
        return response

    def handle_exception(self, error: Exception) -> Any:
        refusal, route = self._as_refusal(error), f"{self.request.method} {self.path_on_record()}"
        user = self.caller.user if hasattr(self, "caller") else None
        refusals.log(refusal, user, self.origin, self.kwargs.get("agent", ""), self.kwargs.get("tool", ""), route=route)
        response = problems.response(refusal)
        if response.status_code == MethodNotAllowed.status:
            response["Allow"] = ", ".join(name for name in self.allowed_methods if name != "OPTIONS")
        return response

    def path_on_record(self) -> str:
        return str(self.request.path)

    def _as_refusal(self, error: Exception) -> Refusal:
        if isinstance(error, Refusal):
            return error
        if isinstance(error, exceptions.MethodNotAllowed):
            return MethodNotAllowed(str(error.detail))
        if isinstance(error, exceptions.PermissionDenied):
            return Forbidden(str(error.detail))
        if isinstance(error, exceptions.APIException | SuspiciousOperation):
            return Refusal(str(error))
        if isinstance(error, database.UNAVAILABLE):
            logger.warning("The database is unavailable: %s", error)
            database.close()
            return DatabaseAway("The database is unavailable.", retry_after=2)
        logger.error("%s %s failed.", self.request.method, self.path_on_record(), exc_info=error)
        return ServerError("The server failed. Its log says why.")

    def body(self, shape: type[Shape]) -> Shape:
        """The request's body, validated.

        It is read as JSON whatever its Content-Type, since `curl -d` sends the wrong one. An empty body is an empty
        object.
        """
        sent = self.raw_body()
        try:
            data = plain_json.loads(sent) if sent.strip() else {}
        except plain_json.TooManyValues as error:
            raise TooLarge(f"The body is too large. {error}") from None
        except ValueError as error:
            raise Refusal(f"The body is not valid JSON: {error}") from None
        if not isinstance(data, dict):
            raise Refusal("The body must be a JSON object.")
        return _shaped(shape, {name: value for name, value in data.items() if value is not None})

    def raw_body(self) -> bytes:
        request = self.request
        length = request.META.get("CONTENT_LENGTH") or ""
        if not length and "HTTP_TRANSFER_ENCODING" in request.META and not hasattr(request, "scope"):
            raise LengthRequired("This server needs a Content-Length.")  # WSGI would show an empty body.
        if (length.isdecimal() and int(length) > config.current().max_body_bytes) or (
            len(sent := request.body) > config.current().max_body_bytes
        ):
            raise problems.body_too_large()
        return bytes(sent)

    def query(self, shape: type[Shape]) -> Shape:
        return _shaped(shape, self.request.query_params.dict())


def _shaped(shape: type[Shape], data: Mapping[str, Any]) -> Shape:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        known = f"Unknown field. The fields are: {', '.join(shape.model_fields)}."
        errors = []
        for each in error.errors(include_input=False)[:20]:
            message = known if each["type"] == "extra_forbidden" else f"{each['msg']}."
            errors.append(plain_json.error_at(each["loc"], message))
        raise Refusal(f"The request is malformed. {describe(errors)}", errors=errors) from None


def json_response(data: object, status: int = 200) -> HttpResponse:
    return HttpResponse(plain_json.dumps(data), content_type="application/json", status=status)
