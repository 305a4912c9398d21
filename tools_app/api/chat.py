import functools

from django.http.response import HttpResponseBase
from pydantic import ValidationError
from rest_framework.request import Request

from tools_app.api import shapes, waiting
from tools_app.api.base import Endpoint
from tools_app.api.documentation import operation
from tools_app.definition.errors import Refusal
from tools_app.models import Origin
from tools_app.people import scopes


class Chat(Endpoint):
    scope = scopes.CALL
    origin = Origin.CHAT

    @operation("chat", {(200, "text/event-stream"): str}, body=shapes.Chat)
    def post(self, request: Request, agent: str) -> HttpResponseBase:
        """One turn of the agent's model, as the Vercel AI SDK's UI message stream."""
        from tools_app.chat import history, stream, turn

        body = self.body(shapes.Chat)
        try:
            messages = [history.Message.model_validate(each) for each in body.messages]
        except ValidationError:
            raise Refusal("Each message must have a `role` and `parts`, as the AI SDK sends them.") from None
        waiting.require_room(request)
        this_turn = turn.Turn.begin(
            self.caller, agent, messages, conversation=body.id, project=body.project, items=body.items
        )
        return waiting.stream(request, functools.partial(stream.encoded, this_turn), stream.HEADERS)
