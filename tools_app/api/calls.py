"""Making calls, reading them, and deciding on them."""

import contextlib
from collections.abc import AsyncGenerator
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from rest_framework.request import Request

from tools_app.api import pagination, shapes, waiting
from tools_app.api.base import Endpoint, json_response
from tools_app.api.documentation import list_of, operation
from tools_app.calls import decide, submit, timing
from tools_app.calls.order import Order
from tools_app.calls.telling import representation
from tools_app.calls.watching import waits
from tools_app.definition import plain_json
from tools_app.definition.errors import Forbidden, NotFound, Refusal
from tools_app.models import Call, Origin, Status
from tools_app.people import confinement, scopes

LARGE = ("inputs", "original_inputs", "corrections", "context_items", "memory", "progress", "result", "items", "files")
FINAL_OR_NOT = {200: shapes.Call, 202: shapes.Call}


class CallEndpoint(Endpoint):
    scope = scopes.CALL

    def find(self, call_id: UUID) -> Call:
        call, user = Call.objects.light().filter(pk=call_id).first(), self.caller.user
        if call is None or not (decide.may_see(call, user) and confinement.includes(user, call)):
            raise NotFound("There is no such call of yours.")
        return call

    def describe(self, call: Call) -> dict[str, Any]:
        return representation.as_json(call, self.caller)

    def answer(self, call: Call, wait: float | None) -> HttpResponse:
        seconds = (0 if call.background else shapes.DEFAULT_WAIT) if wait is None else wait
        return waiting.when(
            self.request,
            call,
            waits.is_settled,
            seconds,
            lambda call: (200 if call.is_final else 202, self.describe(call)),
        )


class Execute(CallEndpoint):
    @operation(
        "execute_tool",
        FINAL_OR_NOT,
        body=shapes.Execute,
        headers={"Idempotency-Key": "A repeat with the same key gives the same call."},
    )
    def post(self, request: Request, agent: str, tool: str) -> HttpResponse:
        """Answers 200 when the call is final, whatever its outcome, and 202 when it is not."""
        body = self.body(shapes.Execute)
        order = Order(
            tool=tool,
            agent_id=agent,
            user=self.caller.user,
            origin=Origin.REST,
            idempotency_key=request.META.get("HTTP_IDEMPOTENCY_KEY"),
            **{name: value for name, value in body if name != "wait"},
        )
        return self.answer(submit.submit(order), body.wait)


class CallList(CallEndpoint):
    @operation("list_calls", {200: list_of(shapes.Call)}, query=shapes.CallsQuery)
    def get(self, request: Request) -> HttpResponse:
        """The caller's own calls and those that they may review, newest first."""
        query = self.query(shapes.CallsQuery)
        calls = Call.objects.light().visible_to(self.caller.user)
        calls = calls.filter(**confinement.narrowing(self.caller.user, "agent_id"))
        if query.status:
            statuses = query.status.split(",")
            if not set(statuses) <= set(Status.values):
                raise Refusal(f"status must be among: {', '.join(Status.values)}.")
            calls = calls.with_status(statuses)
        for name in ("conversation", "idempotency_key"):
            value = getattr(query, name)
            if value:
                # The second condition lets the partial index be used.
                calls = calls.filter(**{name: value, f"{name}__gt": ""})
        return pagination.page(self, calls, "-created_at", self.describe, large=LARGE)


class CallDetail(CallEndpoint):
    @operation("get_call", {200: shapes.Call}, query=shapes.WaitQuery)
    def get(self, request: Request, id: UUID) -> HttpResponse:
        """With `wait`, answers when the call ends or reaches a new wait for a person."""
        seconds, call = self.query(shapes.WaitQuery).wait, self.find(id)
        if seconds and not call.is_final:
            waiting.require_room(request)

        def has_news(now: Call) -> bool:
            return now.is_final or (now.is_waiting and now.version != call.version)

        return waiting.when(request, call, has_news, seconds, lambda call: (200, self.describe(call)))


class CallResult(CallEndpoint):
    @operation("get_whole_result", {200: shapes.WholeResult})
    def get(self, request: Request, id: UUID) -> HttpResponse:
        """The result with nothing cut off."""
        call = self.find(id)
        if call.user_id != self.caller.user.pk:
            raise Forbidden("Only the call's user sees its result.")
        described = self.describe(call)
        return json_response({"result": call.full_result, "job": described["job"], "items": call.full_items})


class CallEvents(CallEndpoint):
    @operation(
        "follow_call",
        {(200, "text/event-stream"): shapes.CallEvent},
        headers={"Last-Event-ID": "The last progress event received. The stream goes on after it."},
    )
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        """Server-sent `progress` and `status` events, until the call is final."""
        last = request.META.get("HTTP_LAST_EVENT_ID", "").strip() or "0"
        if not (last.isdecimal() and len(last) < 10):
            raise Refusal("Last-Event-ID must be the number of a progress event.")
        call = self.find(id)
        after = int(last) if call.user_id == self.caller.user.pk else None

        async def chunks() -> AsyncGenerator[bytes, None]:
            news = waits.follow(call, after=after, quiet_seconds=min(timing.heartbeat().total_seconds(), 15))
            async with contextlib.aclosing(news):
                async for each in news:
                    yield self._encode(each).encode()

        return waiting.stream(request, chunks)

    def _encode(self, news: Call | waits.Event | None) -> str:
        if isinstance(news, Call):
            return f"event: status\ndata: {plain_json.dumps_line(self.describe(news))}\n\n"
        if news:
            return f"id: {news.number}\nevent: progress\ndata: {plain_json.dumps_line(news.data)}\n\n"
        return ": heartbeat\n\n"


class Approve(CallEndpoint):
    scope = decide.SCOPE

    @operation("approve_call", FINAL_OR_NOT, body=shapes.Decision)
    def post(self, request: Request, id: UUID) -> HttpResponse:
        body = self.body(shapes.Decision)
        call = decide.approve(
            self.find(id),
            by=self.caller,
            reason=body.reason or "",
            remember=bool(body.remember),
            changes=body.changes,
            edits=body.edits,
        )
        return self.answer(call, body.wait)


class Deny(CallEndpoint):
    scope = decide.SCOPE

    @operation("deny_call", FINAL_OR_NOT, body=shapes.Decision)
    def post(self, request: Request, id: UUID) -> HttpResponse:
        body = self.body(shapes.Decision)
        return self.answer(decide.deny(self.find(id), by=self.caller, reason=body.reason or ""), body.wait)


class Cancel(CallEndpoint):
    @operation("cancel_call", FINAL_OR_NOT, body=shapes.Decision)
    def post(self, request: Request, id: UUID) -> HttpResponse:
        body = self.body(shapes.Decision)
        return self.answer(decide.cancel(self.find(id), by=self.caller.user, reason=body.reason or ""), body.wait)
