"""What the adapters for agent frameworks share: how a model's tool call becomes a call, and how an answer is passed on.

A framework runs a tool again when it resumes. The tool call's key then leads to the same call, so nothing is kept here.
"""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar
from urllib.parse import quote

from exulu_client.blocking import Client
from exulu_client.client import AsyncClient, Inputs
from exulu_client.errors import Refused
from exulu_client.shapes import Call
from exulu_client.wire import finish

T = TypeVar("T")

DEFAULT_SECONDS = 300


class Waiting(TypedDict):
    """What to show a person. It is plain JSON, so any checkpointer can store it."""

    call: str  # The call that needs them. It is a nested one if the model's call is paused for that.
    is_nested: bool
    tool: str
    inputs: dict[str, Any]
    edits: int  # How often approvers have corrected the inputs. A yes counts only for the inputs that were shown.
    action: dict[str, Any]


@dataclass(frozen=True)
class Standing:
    """Where a tool call stands. `output` is true for the model even while the call is `waiting`."""

    output: str
    call: Call | None = None  # A refusal makes none.
    waiting: Waiting | None = None

    @property
    def has_failed(self) -> bool:
        return self.call is None or (self.call.is_final and self.call.status != "succeeded")

    @property
    def was_prevented(self) -> bool:
        return self.call is None or (self.call.status in ("denied", "cancelled") and not self.call.started_at)


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of a framework, to say how it is installed."""
    try:
        yield
    except ImportError as error:
        advice = f"This adapter needs the extra {extra}, as in: pip install './client[{extra}]'"
        raise type(error)(f"{error}. {advice}", name=error.name) from error


def key_of(tool_call_id: str, *turn: object) -> str:
    """Some models name every tool call `call_0`, so the key also has a digest of what identifies the model's turn."""
    digest = hashlib.sha256(json.dumps([tool_call_id, *turn], default=str).encode()).hexdigest()[:32]
    return f"{quote(tool_call_id, errors='replace')[:200]}:{digest}"


class AgentTools:
    """One agent's tools. Run each of its coroutines through `run` or `run_sync`, which suit either kind of client."""

    def __init__(self, client: Client | AsyncClient, agent: str, seconds: float) -> None:
        self.blocks, self.agent, self.seconds = isinstance(client, Client), agent, seconds
        self.client = client._core if isinstance(client, Client) else client

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await (asyncio.to_thread(finish, work) if self.blocks else work)

    def run_sync(self, work: Coroutine[Any, Any, T]) -> T:
        if not self.blocks:
            work.close()
            raise TypeError("An AsyncClient works only in async code. Use the async form here, or pass a Client.")
        return finish(work)

    async def ask(self, tool: str, inputs: Inputs, key: str, conversation: str | None = None) -> Standing:
        """Make the call, or find it again.

        Where the outcome is unknown this raises. A model that was told of a failure would try again under a new key.
        """
        try:
            call = await self.client.execute(self.agent, tool, inputs, idempotency_key=key, conversation=conversation)
        except Refused as refusal:
            is_the_programs = refusal.status == 401 or refusal.code in ("insufficient_scope", "invalid_scope")
            if is_the_programs or refusal.may_have_happened:
                raise
            if refusal.status == 429 and await self.find(key):  # A repeat is rate limited too.
                raise
            return Standing(refusal.model_output)
        return await self.settled(call)

    async def find(self, key: str) -> Call | None:
        return next(iter([call async for call in self.client.calls(idempotency_key=key)]), None)

    async def settled(self, call: Call) -> Standing:
        """Wait until the call has ended or needs a person, or until the time is over."""
        deadline = time.monotonic() + self.seconds
        while True:
            if not (call.is_final or call.action):
                call = await self.client.wait(call, seconds=deadline - time.monotonic(), for_people=False)
            if not call.action:
                return Standing(call.model_output, call)
            if call.action.call:
                asked = await self.client.get(call.action.call)
            else:
                asked = call
            if asked.action or time.monotonic() >= deadline:
                break
            call = await self.client.wait(call, seconds=1)  # Its nested call is decided, and it is about to follow.
        action = (asked.action or call.action).model_dump(mode="json")
        waiting = Waiting(
            call=asked.id,
            is_nested=asked is not call,
            tool=asked.tool,
            inputs=asked.inputs,
            edits=asked.edits,
            action=action,
        )
        return Standing(call.model_output, call, waiting)

    async def answer(
        self, call: Call, about: str, approve: bool, reason: str | None = None, edits: int = 0
    ) -> Standing:
        """Pass on the user's answer about a call, which is `call` or one that it made, and see how `call` goes on.

        A yes counts only where the platform lets this token decide. A no that can't deny the call withdraws it.
        """
        reason = re.sub(r"[\0\ud800-\udfff]", " ", str(reason or ""))[:2000] or None  # As the platform takes it.
        try:
            asked = await self.client.get(about)
            if asked.action and asked.action.can_decide and approve:
                await self.client.approve(asked, reason=reason, edits=edits, wait=0)
            elif asked.action and asked.action.can_decide:
                await self.client.deny(asked, reason=reason)
            elif asked.action and not approve:
                await self.client.cancel(asked, reason=reason)
        except Refused as refusal:
            # Somebody has decided first, or the answer names no call. LangGraph would replay that error for ever.
            if refusal.code not in ("conflict", "call_edited", "not_found"):
                raise
        return await self.settled(await self.client.get(call))

    async def turn_down(self, key: str, reason: str | None) -> Standing | None:
        """For a framework that handles a no without running the tool.

        It can't ask about this tool call again. So a call that goes on to wait for something else is cancelled.
        """
        call = await self.find(key)
        if not call:
            return None
        now = await self.answer(call, (call.action and call.action.call) or call.id, False, reason)
        if now.waiting:
            return await self.answer(call, call.id, False, reason)
        return now
