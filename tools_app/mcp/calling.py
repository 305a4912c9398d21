"""Handles one `tools/call`: it submits a call, and follows it until it ends or needs a person."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from tools_app.calls import decide, submit
from tools_app.calls.order import Order
from tools_app.calls.repeating import repeats
from tools_app.calls.repeating.listeners import Listener
from tools_app.calls.telling import model_output, representation
from tools_app.calls.watching import waits
from tools_app.definition import inputs
from tools_app.definition.errors import Conflict, NotFound, Refusal
from tools_app.mcp import files, results
from tools_app.mcp.results import JOB_RESULT
from tools_app.models import Call, Origin
from tools_app.people.tokens import Caller
from tools_app.runtime import database, threads

__all__ = ["JOB_RESULT", "Exchange", "Result", "Visit"]

WAIT_SECONDS = 50  # Clients give up after 60 s.
QUESTION = "exulu"

Result = types.CallToolResult | types.InputRequiredResult


@dataclass
class Reply:
    """The reply to one request. `server.serve` notes here whether it reached the connection."""

    began: float = field(default_factory=time.monotonic)
    outcome_of: Call | None = None  # The call whose outcome it gives.
    is_sent: bool = False


@dataclass(frozen=True)
class Visit:
    caller: Caller
    agent_id: str
    listener: Listener
    arguments: str | None = None  # The arguments of a `tools/call`, if they came as JSON text.
    reply: Reply = field(default_factory=Reply)


@dataclass(frozen=True)
class Exchange:
    visit: Visit
    ctx: ServerRequestContext[Any]
    params: types.CallToolRequestParams

    async def result(self) -> Result:
        try:
            if self.params.name == JOB_RESULT.name:
                return await self._job_result((await database.query(inputs.read, self.arguments)).get("job"))
            if self.params.request_state:
                return await self._resume(self.params.request_state)
            order = self._order()
            call = await submit.asubmit(order)
            is_earlier = call.is_final and call.created_at != order.created_at
            return await self._answer(call, _has_an_answer, is_earlier=is_earlier)
        except Refusal as refusal:
            if isinstance(refusal, NotFound) and self.params.name != JOB_RESULT.name:
                raise MCPError(types.INVALID_PARAMS, refusal.detail) from None
            return results.text(refusal.model_output, is_error=True)

    async def _job_result(self, job: object) -> Result:
        """Wait for a job. If the wait is cut short, the client has the job's id and can simply ask again."""
        call = await self._wait(await database.query(self._own_call, job), waits.is_settled)
        if call.is_final:
            self.visit.reply.outcome_of = call
        return await _with_files(representation.as_json(call, self.visit.caller))

    async def _resume(self, state: str) -> Result:
        """Go on with a call after an elicitation. The client's state only names the call, and its row says the rest."""
        call_id, _, asked_at = state.partition(":")
        call = await database.query(self._own_call, call_id)
        order = await database.query(self._order().by_id)
        await database.query(order.add_inputs, asked := await database.query(order.draft))
        if not repeats.is_same_request(asked.fingerprint, call.fingerprint):
            raise NotFound("The requestState belongs to another request.")
        action = getattr((self.params.input_responses or {}).get(QUESTION), "action", "accept")
        if action == "decline" and call.is_waiting:
            with contextlib.suppress(Conflict):
                call = await database.query(decide.cancel, call, by=self.visit.caller.user)

        def has_news(now: Call) -> bool:
            return action != "accept" or (_has_an_answer(now) and str(now.version) != asked_at)

        return await self._answer(call, has_news, may_ask=action == "accept", asked_at=asked_at)

    async def _answer(
        self,
        call: Call,
        done: Callable[[Call], bool],
        *,
        is_earlier: bool = False,
        may_ask: bool = True,
        asked_at: str = "",
    ) -> Result:
        call = await self._wait(call, done)
        if call.is_final or (call.background and not call.is_waiting):  # A job's id is as good as its outcome.
            self.visit.reply.outcome_of = call
        described = representation.as_json(call, self.visit.caller)
        if model_output.is_shortened(call):  # Many clients give their model the structured content.
            described["items"] = None
        if not (may_ask and results.needs_the_user(described) and self._can_open_urls()):
            return await _with_files(described, is_job=call.background, is_earlier=is_earlier)
        # Once the page has been offered, the client only needs to ask again.
        if str(call.version) == asked_at:
            requests = None
        else:
            requests = {QUESTION: results.elicitation(described)}
        return types.InputRequiredResult(input_requests=requests, request_state=f"{call.pk}:{call.version}")

    async def _wait(self, call: Call, done: Callable[[Call], bool]) -> Call:
        seconds = max(0, self.visit.reply.began + WAIT_SECONDS - time.monotonic())
        if (self.ctx.meta or {}).get("progress_token") is None:
            return await waits.until(call, done, seconds)
        with contextlib.suppress(TimeoutError):
            news = waits.follow(call, after=0, quiet_seconds=WAIT_SECONDS)
            async with asyncio.timeout(seconds), contextlib.aclosing(news):
                async for each in news:
                    if isinstance(each, waits.Event):
                        await self.ctx.session.report_progress(each.number, None, each.data["result"])
                    elif each and done(call := each):
                        break
        return call

    @property
    def arguments(self) -> object:
        if self.visit.arguments is None:
            return self.params.arguments
        return self.visit.arguments

    def _order(self) -> Order:
        return Order(
            tool=self.params.name,
            agent_id=self.visit.agent_id,
            user=self.visit.caller.user,
            origin=Origin.MCP,
            inputs=self.arguments,
            listener=self.visit.listener,
        )

    def _own_call(self, call_id: object) -> Call:
        """The caller's call with this id.

        It must be this agent's, since a token may be bound to one agent's address.
        """
        own = Call.objects.light().filter(user=self.visit.caller.user, agent_id=self.visit.agent_id)
        with contextlib.suppress(ValueError, Call.DoesNotExist):
            return own.get(pk=uuid.UUID(str(call_id)))
        raise NotFound("There is no such job of yours.")

    def _can_open_urls(self) -> bool:
        """A stateless server never learns what a client of the 2025 revisions can do, so those get the link as text."""
        capabilities = self.ctx.session.client_capabilities
        has_url_mode = capabilities and capabilities.elicitation and capabilities.elicitation.url is not None
        return self.ctx.protocol_version not in HANDSHAKE_PROTOCOL_VERSIONS and bool(has_url_mode)


async def _with_files(described: results.Described, **about: bool) -> types.CallToolResult:
    result = results.of(described, **about)
    if described["files"]:
        result.content += await threads.on_own_thread(lambda: files.content_for(described["files"]))
    return result


def _has_an_answer(call: Call) -> bool:
    return waits.is_settled(call) or call.background
