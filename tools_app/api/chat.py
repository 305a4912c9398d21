import functools

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from rest_framework.request import Request

from tools_app.api import pagination, shapes, waiting
from tools_app.api.base import Endpoint, json_response
from tools_app.api.documentation import list_of, operation
from tools_app.chat import conversations, turns
from tools_app.chat.clients import showing, stream
from tools_app.definition import plain_json
from tools_app.models import Conversation, Message, Origin
from tools_app.people import scopes

STREAM = {(200, "text/event-stream"): str}


class ChatEndpoint(Endpoint):
    scope = scopes.CALL
    origin = Origin.CHAT

    def find(self, agent: str, key: str) -> Conversation:
        conversation = None
        if plain_json.is_plain(agent + key):
            conversation = Conversation.objects.filter(user=self.caller.user, agent_id=agent, key=key).first()
        if conversation is None:
            raise conversations.Gone
        return conversation


class Chat(ChatEndpoint):
    @operation("list_conversations", {200: list_of(shapes.ConversationSummary)}, query=shapes.PageQuery)
    def get(self, request: Request, agent: str) -> HttpResponse:
        """The caller's conversations with the agent. The one that has changed last comes first."""
        rows = Conversation.objects.filter(user=self.caller.user, agent_id=plain_json.storable(agent))
        return pagination.page(self, rows.only("key", "title", "status", "updated_at"), "-updated_at", showing.summary)

    @operation("chat", STREAM, body=shapes.Chat)
    def post(self, request: Request, agent: str) -> HttpResponseBase:
        """Send a message or an answer. The model's reply comes as the Vercel AI SDK's UI message stream."""
        from tools_app.chat.clients import sending  # It imports pydantic-ai.

        body = self.body(shapes.Chat)
        post = sending.Post(
            conversation=body.id,
            messages=body.messages,
            regenerates=body.trigger == "regenerate-message",
            message_id=body.message_id,
            last_seen=body.last_seen,
            project=body.project,
            items=body.items,
        )
        waiting.require_room(request)
        sent = sending.send(self.caller, agent, post)
        chunks = functools.partial(stream.encoded, sent.reply, self.caller, sent.feed, sent.known)
        return waiting.stream(request, chunks, stream.HEADERS)


class ConversationDetail(ChatEndpoint):
    @operation("get_conversation", {200: shapes.Conversation}, query=shapes.ConversationQuery)
    def get(self, request: Request, agent: str, id: str) -> HttpResponse:
        """The conversation with its messages, in the AI SDK's form, and with every call as it now stands."""
        conversation, last = self.find(agent, id), self.query(shapes.ConversationQuery).last
        rows = list(conversation.messages.order_by("-number")[:last])[::-1]
        return json_response(showing.summary(conversation) | {"messages": showing.as_they_stand(rows, self.caller)})

    @operation("delete_conversation", {204: None})
    def delete(self, request: Request, agent: str, id: str) -> HttpResponse:
        """Ends its turn, if one is running. Its calls go on, and stay on record."""
        conversations.delete(Conversation.objects.filter(pk=self.find(agent, id).pk))
        return HttpResponse(status=204)


class ConversationStream(ChatEndpoint):
    @operation("resume_conversation", STREAM | {204: None})
    def get(self, request: Request, agent: str, id: str) -> HttpResponseBase:
        """The reply that is being written, from its start. It answers 204 if there is none.

        That includes a conversation which doesn't exist yet, since the AI SDK asks before the first message.
        """
        try:
            conversation = self.find(agent, id)
        except conversations.Gone:
            return HttpResponse(status=204)
        unfinished = conversation.messages.filter(state__in=[Message.State.QUEUED, Message.State.RUNNING])
        reply = unfinished.order_by("number").last()
        if reply is None:
            return HttpResponse(status=204)
        return waiting.stream(request, functools.partial(stream.encoded, reply, self.caller), stream.HEADERS)


class ConversationStop(ChatEndpoint):
    @operation("stop_conversation", {200: shapes.ConversationSummary})
    def post(self, request: Request, agent: str, id: str) -> HttpResponse:
        """Stops the model, and keeps what it has said. Calls that have begun go on. Stopping again is harmless."""
        with conversations.locked(self.find(agent, id).pk) as conversation:
            conversations.stop(conversation)
            reply = conversations.advance(conversation, is_unprompted=True)
        if reply:
            turns.start(reply)
        return json_response(showing.summary(conversation))
