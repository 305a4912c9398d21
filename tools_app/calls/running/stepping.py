"""The steps of a resumable tool. Each is a nested call with a number, and the database takes each number once.

The tool's function is started from the top on every attempt. So the n-th step that it asks for is either on record,
and gives its recorded outcome, or is made now. If that step can't end here and now, the function is left and its call
is paused.
"""

import asyncio
import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Iterator
from typing import NoReturn

from asgiref.sync import sync_to_async
from django.db import IntegrityError, transaction

from tools_app import catalog
from tools_app.calls import direct, pausing, states, submit
from tools_app.calls.checking import rate_limit, rules
from tools_app.calls.order import Order
from tools_app.calls.repeating import repeats
from tools_app.calls.running.run import Run
from tools_app.calls.telling import model_output
from tools_app.calls.timeline import Kind
from tools_app.definition import plain_json
from tools_app.definition.errors import RateLimited, Refusal, StepFailed, ToolError
from tools_app.definition.results import Outcome
from tools_app.definition.tool import ExuluTool
from tools_app.models import Call, Origin, Status
from tools_app.models.call import FINAL
from tools_app.runtime import database, shutdown

MAX_STEPS = 1000

# These can be large. A whole result is read when its step is replayed, if the step has one.
_NOT_REPLAYED = ("inputs", "resolved", "context_items", "memory", "progress", "whole_result", "whole_items")


class ReplayMismatch(ToolError):
    code = "replay_mismatch"


class TooManySteps(ToolError):
    code = "too_many_steps"


class _Leaving(BaseException):
    """Takes the function out of its run. Like asyncio's CancelledError, it gets past `except Exception`."""


class Steps:
    """The function runs inside this block. Once it has been told to leave, nothing that it does changes that."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._taken = 0
        self._has_made_one = False
        self._ended: dict[int | None, Call] | None = None  # Those of earlier attempts that are yet to be replayed.
        self._replayed_tools: dict[str, ExuluTool | None] = {}
        self._why_left: Exception | None = None
        self._turn, self._async_turn = threading.Lock(), asyncio.Lock()

    def __enter__(self) -> "Steps":
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        why, self._why_left = self._why_left, ToolError("The tool has returned.")  # It may have left a task behind.
        if why and kind not in (GeneratorExit, KeyboardInterrupt):
            raise why from None

    async def atake(self, tool: ExuluTool | str, inputs: object) -> Outcome:
        async with self._async_turn:  # Steps that are gathered keep the order in which they were listed.
            return await sync_to_async(self.take)(tool, inputs)

    def take(self, tool: ExuluTool | str, inputs: object) -> Outcome:
        with contextlib.suppress(RuntimeError):
            asyncio.get_running_loop()
            raise TypeError("In async code, use `await ctx.astep(...)`.")
        if not isinstance(tool, ExuluTool | str):
            raise TypeError(f"A step takes a tool or its id, not a {type(tool).__name__}.")
        with self._turn, self._clock_stopped(), database.platform_connection():
            if self._why_left or self._run.stopped:
                raise _Leaving
            try:
                step = self._step(tool, inputs)
                if not step.is_final:
                    self._leave(pausing.pause_for(step))
                self._run.received.update(step.stand_ins or ())
                return direct.outcome_of(step, StepFailed)
            except database.UNAVAILABLE:
                # Nobody knows whether the step was made. If the function went on, a replay could take another path.
                self._leave(pausing.start_again())
            except StepFailed as failure:
                failure.summary = f"Step {step.step}, {step.tool_id}, did not succeed. {failure.message}"
                failure.summary = model_output.with_source_reply(failure.summary, step)
                raise

    def _step(self, tool: ExuluTool | str, inputs: object) -> Call:
        ended = self._ended_earlier().get(self._taken + 1)
        if ended and isinstance(tool, str):
            tool = self._as_replayed(tool)
        order, refusal = direct.step_order(self._run, tool, inputs)
        self._taken += 1
        order = dataclasses.replace(order, step=self._taken)
        recorded = Call.objects.steps_of(self._run.call.pk).filter(step=order.step)
        step = ended or recorded.first() or self._made(order, refusal)
        self._ended_earlier().pop(order.step, None)
        self._require_same(order, step)
        return step

    def _ended_earlier(self) -> dict[int | None, Call]:
        """A step that has ended never changes, so a replay reads all of those at once."""
        if self._ended is None:
            steps = Call.objects.steps_of(self._run.call.pk).filter(status__in=FINAL).defer(*_NOT_REPLAYED)
            self._ended = {step.step: step for step in steps}
        return self._ended

    def _as_replayed(self, tool_id: str) -> ExuluTool | str:
        """Finding an imported tool takes a query, and once is enough for steps that won't run again."""
        if tool_id not in self._replayed_tools:
            self._replayed_tools[tool_id] = catalog.find(tool_id)
        return self._replayed_tools[tool_id] or tool_id

    def _made(self, order: Order, refusal: Refusal | None) -> Call:
        # A step that a stop cuts off is lost. Each attempt makes one all the same, so that the call always advances.
        if self._has_made_one and shutdown.has_begun():
            self._leave(pausing.go_on_elsewhere())
        self._count(order)
        self._has_made_one = True
        if refusal:
            return _refused(order, refusal)
        try:
            step, run = submit.submit_direct(order)
        except Refusal as refusal:
            return _refused(order, refusal)
        # Whoever cancels the parent looks for steps afterwards. So either they see this one, or we see their move.
        if step.has_lost_its_parent():
            self._run.cancel()
            if not run:
                states.cancel_all(Call.objects.filter(pk=step.pk), Kind.PARENT_ENDED)
        if run:
            run.perform()
        return step

    def _count(self, order: Order) -> None:
        """A tool that has begun to act must be able to finish, so at its user's rate limit it waits."""
        if order.step and order.step > MAX_STEPS:
            self._leave(TooManySteps(f"A call may make {MAX_STEPS:,} steps. Those that it has made stay done."))
        if order.user and self._run.call.origin != Origin.TEST:
            try:
                rate_limit.count(order.user.pk)
            except RateLimited as limit:
                self._leave(pausing.wait_for_the_rate_limit(limit.retry_after or 0))

    def _require_same(self, order: Order, step: Call) -> None:
        """A step whose inputs couldn't be read has no fingerprint, and is known by its tool alone."""
        asked = _described(order)
        if asked.tool_id == step.tool_id and (
            not step.fingerprint or repeats.is_same_request(asked.fingerprint, step.fingerprint)
        ):
            return
        if asked.tool_id == step.tool_id:
            other = "with other inputs"
        else:
            other = f"for {asked.tool_id}"
        self._leave(
            ReplayMismatch(
                f"Step {step.step} is on record as a call of {step.tool_id}, but the tool now asks {other}. Its code "
                "has changed, or its steps depend on something that differs from run to run."
            )
        )

    def _leave(self, why: Exception) -> NoReturn:
        self._why_left = why
        raise _Leaving

    @contextlib.contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        """A step has a timeout of its own, so its time isn't counted against the tool's."""
        left, self._run.deadline = self._run.deadline - time.monotonic(), math.inf
        try:
            yield
        finally:
            self._run.deadline = time.monotonic() + left


def _described(order: Order) -> Call:
    """An unsaved call for the order, with its inputs if those can be read."""
    call = order.draft()
    call.tool_id = plain_json.storable(call.tool_id[:64])
    with contextlib.suppress(Refusal):
        order.add_inputs(call)
    return call


def _refused(order: Order, refusal: Refusal) -> Call:
    """A refusal is recorded as a failed step. Otherwise a replay might make the step, after the tool did without it."""
    call = _described(order)
    call.inputs = {}  # They were never accepted, and may hold a secret or a whole file.
    if isinstance(refusal, rules.Denied):
        call.rules = refusal.rules
    with contextlib.suppress(IntegrityError), transaction.atomic():  # Another attempt was first.
        states.create(call, Status.FAILED, **states.failure(refusal.code, f"It was not run. {refusal.detail}"))
    return Call.objects.steps_of(call.parent_id).get(step=order.step)
