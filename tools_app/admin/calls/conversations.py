"""The list of conversations, and the page on which an administrator reads one."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse

from tools_app.admin.calls.call_record import SHOWN_CHARS, Excerpt, as_json_excerpt
from tools_app.admin.calls.listing import LogAdmin, Search, ids_named, may_read_contents, users_named
from tools_app.admin.common import own_pages
from tools_app.chat import content, tool_calls
from tools_app.models import Call, Conversation, Origin, Status

MESSAGES_PER_PAGE = 50


class ConversationSearch(Search):
    tool_id = None  # type: ignore[assignment]
    hint = "A user or an agent"
    dated_by = "updated_at"

    def matching(self, word: str) -> Q:
        return Q(user__in=list(users_named(word))) | Q(agent_id__in=ids_named(word, self.agent_names))


@admin.register(Conversation)
class ConversationAdmin(LogAdmin):
    search_form = ConversationSearch
    listed = ("agent_id", "user", "status", "title", "updated_at")

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.has_perm("tools_app.view_call")

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        """Django asks this of each conversation before it deletes their user. No page deletes one by itself."""
        return obj is not None

    def get_queryset(self, request: HttpRequest) -> QuerySet[Conversation]:
        return Conversation.objects.select_related("user__exulu_owner__application")

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if str(url.name).endswith(("_changelist", "_change"))]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (self.has_view_permission(request) and may_read_contents(request)) or request.method == "POST":
            raise PermissionDenied
        conversation = self.get_object(request, object_id)
        if conversation is None:
            messages.warning(request, "There is no such conversation. It may have been deleted.")
            return redirect(own_pages.url_of(self, "changelist"))

        page = Paginator(conversation.messages.order_by("number"), MESSAGES_PER_PAGE).get_page(request.GET.get("page"))
        contents = [content.starred(row) for row in page]  # Secret inputs stay stars, as they do on a call's page.
        tool_calls.refresh([each for said in contents for each in said.tool_calls], conversation.user_id)
        shown = [{"row": row, "said": said, "parts": _parts(said)} for row, said in zip(page, contents, strict=True)]
        title = f"Conversation with {conversation.agent_id}"
        return self.page(request, "conversation", title, conversation=conversation, page=page, shown=shown)


def address_for(call: Call) -> str | None:
    """Where to read the conversation in which the call was made, or the call that it is a part of."""
    if not call.conversation:
        return None
    callers = Call.objects.only("parent", "origin", "user", "agent_id", "conversation")
    while call.parent_id and (parent := callers.filter(pk=call.parent_id).first()):
        call = parent
    if call.origin != Origin.CHAT:
        return None
    conversation = Conversation.objects.filter(user=call.user_id, agent_id=call.agent_id, key=call.conversation).first()
    if conversation is None:
        return None
    address = reverse("admin:tools_app_conversation_change", args=[conversation.pk])
    naming_it = conversation.messages.filter(content__contains=str(call.pk)).order_by("number")
    number = naming_it.values_list("number", flat=True).first()
    if number is None:  # Its message has been cut, or is still being written.
        return address
    return f"{address}?page={number // MESSAGES_PER_PAGE + 1}#message-{number}"


def _parts(said: content.Content) -> list[Any]:
    parts: list[Any] = []
    for part in said.parts:
        if isinstance(part, content.ToolCall):
            parts.extend(_call(each) for each in (part, *part.nested) if each.name)
        else:
            parts.append(part)
    return parts


def _call(tool_call: content.ToolCall) -> dict[str, Any]:
    status = None
    if tool_call.call_id and tool_call.status in Status.values:
        status = Status(tool_call.status)
    return {
        "type": "tool",
        "name": tool_call.name,
        "call_id": tool_call.call_id,
        "status": status,
        "inputs": as_json_excerpt(tool_call.input),
        "told": Excerpt(tool_call.text[:SHOWN_CHARS], len(tool_call.text) > SHOWN_CHARS),
    }
