"""Turns an order into a call on record, or refuses it.

There are four ways in, which differ in who runs the tool:

- `submit` runs it on this process's pool. REST, MCP, chat and the admin use it.
- `submit_nested` runs it beside a call that is running already, as when one agent asks another.
- `submit_direct` leaves it to the caller to run, as `tool.execute()` does.
- `prepare_job` leaves it to a worker, and lets the caller write the row in a transaction of its own. Schedules use it.

Each of them first checks the order (`_examine`), and then writes the row (`_record`).
"""

import asyncio
import contextlib
import copy
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from django.db import IntegrityError, connection, transaction

from tools_app import catalog
from tools_app.agents import access
from tools_app.calls import files, gate, refusals, states
from tools_app.calls.checking import quotas, rate_limit, rules
from tools_app.calls.order import Order
from tools_app.calls.repeating import repeats, twins
from tools_app.calls.repeating.listeners import Listener
from tools_app.calls.running import dispatch, pool, shares
from tools_app.calls.running.run import Run, current
from tools_app.definition.errors import Conflict, DeclarationError, NotFound, Unavailable
from tools_app.definition.tool import ExuluTool
from tools_app.models import Call, Status
from tools_app.models.call import WAITING, Basis
from tools_app.runtime import shutdown, threads

MAX_DEPTH = 8
MAX_COLLISIONS = 200


@dataclass(frozen=True)
class _Draft:
    """A call that has passed the checks and has no row yet."""

    order: Order
    call: Call
    verdict: gate.Verdict
    setup: access.Setup

    @property
    def stands_alone(self) -> bool:
        """Whether it is a call of its own, even while an identical one waits."""
        return bool(self.call.idempotency_key or self.call.step)

    @property
    def status(self) -> Status:
        """The call's first status. A job that may run is queued for a worker."""
        may_run = self.verdict.status == Status.RUNNING
        if may_run and self.call.background:
            return Status.QUEUED
        return self.verdict.status


def submit(order: Order) -> Call:
    """Record the call and start it. While it runs in this process, the object that is returned is kept up to date."""
    if shutdown.has_begun():
        raise Unavailable("This server is stopping.", retry_after=1)
    with refusals.logged(order):
        if order.listener:
            return _submit_for(order.listener, order)
        draft = _examine(order)
        if isinstance(draft, Call):
            return draft
        return _start(draft)


def _submit_for(listener: Listener, order: Order) -> Call:
    """Submit for a client that has no call ids. It is owed the outcome of whichever call it gets."""
    its_twins = twins.Twins(listener)
    try:
        call = _examine(order, its_twins)
        if isinstance(call, _Draft):
            call = _start_unless_overtaken(call, its_twins)
        if call.pk not in listener.call_ids and not listener.has_left:
            listener.take_over(call)  # It has joined a call that waits for a person.
        return call
    finally:
        if listener.has_left:
            listener.close()


def _start_unless_overtaken(draft: _Draft, its_twins: twins.Twins) -> Call:
    """If an identical request has made a call during our checks, we must find out whether that call is our client's."""
    listener = its_twins.listener
    collisions = 0
    while True:
        twins.require_client(listener)
        call = copy.copy(draft.call)  # A row that is refused leaves the draft as it was.
        vars(call).update(listener.expect(call))
        try:
            return _start(dataclasses.replace(draft, call=call))
        except IntegrityError:  # An identical request has just taken the same `twin_number`.
            collisions += 1
            if collisions > MAX_COLLISIONS:
                raise
        earlier = its_twins.take_one(draft.call)
        if earlier:
            return earlier


def _start(draft: _Draft) -> Call:
    if draft.status != Status.RUNNING:
        return _record(draft)[0]
    # The slot comes before the row, so that a full pool refuses the call and leaves no trace of it.
    with pool.reserved(draft.call.user_id) as slot:
        call, run = _record(draft)
        if run:
            dispatch.perform(run, slot)
        return call


async def asubmit(order: Order, parent: Run | None = None) -> Call:
    """`submit`, or `submit_nested` if there is a parent, for MCP and chat.

    The checks run on a thread of their own, so that a slow validator holds up nobody else. If the client leaves
    meanwhile, no call is made.
    """
    checking = pool.checking(order.user and order.user.pk)
    submitted = threads.start(lambda: submit_nested(order, parent) if parent else submit(order))
    submitted.add_done_callback(lambda _: checking.close())
    return await asyncio.wrap_future(submitted)


def submit_nested(order: Order, parent: Run) -> Call:
    """Like `submit`, but the call takes no place in the pool, and is stopped when `parent` is."""
    with refusals.logged(order):
        parent.require_going()
        draft = _examine(order)
        if isinstance(draft, Call):
            return draft  # It repeats an earlier request.
        call, run = _record(draft, parent)
    if run:
        threads.in_background(run.perform)
    return call


def submit_direct(order: Order) -> tuple[Call, Run | None]:
    """Record the call, and return its run for the caller to perform, even if the tool is declared as a job.

    There is no run if the call must wait, or if the order itself asks for a job. A step that is a job stays one.
    """
    if order.background:
        _require_findable(order)  # The developer's mistake is named before any refusal.
    with refusals.logged(order):
        draft = _examine(order)
        if isinstance(draft, Call):
            return draft, None
        if draft.verdict.status == Status.RUNNING and not order.step:
            draft.call.background = order.background
        return _record(draft)


def prepare_job(order: Order) -> Callable[[], Call]:
    """Check the order now, and return a function that records it as a job. Both may raise `Refusal`.

    Only the function logs its refusal, since several processes may check an order that one of them will record.
    """
    draft = _examine(dataclasses.replace(order, background=True))

    def record() -> Call:
        if isinstance(draft, Call):
            return draft
        with refusals.logged(order):
            return _record(draft)[0]

    return record


def _examine(order: Order, its_twins: twins.Twins | None = None) -> _Draft | Call:
    """Check the order, or raise `Refusal`. If it only repeats an earlier request, return that request's call."""
    call = order.draft()
    if call.depth > MAX_DEPTH:
        raise Conflict(f"Calls may nest {MAX_DEPTH} deep at most. Is a tool calling itself?", code="too_deep")
    if order.rules.is_metered:
        rate_limit.count(call.user_id)
    # This comes before the checks, so that a repeat gets its answer even if the tool has been switched off since.
    if call.idempotency_key:
        earlier = repeats.with_same_key(call)
        if earlier:
            if earlier.tool_id != call.tool_id:
                order = order.by_id()
                call.tool_id = order.tool_id
            order.add_inputs(call)
            return repeats.confirmed(earlier, call)

    setup = _setup_for(order, call)
    order.add_inputs(call, setup)
    if its_twins:
        earlier = its_twins.take_one(call)
        if earlier:
            return earlier

    draft = _Draft(order, call, gate.examine(call, setup), setup)
    if _may_join(draft):
        earlier = repeats.already_waiting(call)
        if earlier:
            return earlier
    call.background = order.background or setup.tool.background
    return draft


def _setup_for(order: Order, call: Call) -> access.Setup:
    """A name is looked up as an alias only if it is no tool of the agent's, so that an id costs no query for that."""
    if isinstance(order.tool, ExuluTool):
        return gate.setup_for(call, order.tool)
    try:
        return gate.setup_for(call, access.tool_named(order.tool, order.agent_id))
    except NotFound as unknown:
        call.tool_id = order.by_id().tool_id
        if call.tool_id == order.tool:
            raise
        try:
            return gate.setup_for(call, access.tool_named(call.tool_id, order.agent_id))
        except NotFound as refusal:  # Whoever may not use the tool doesn't learn what the alias stands for.
            raise NotFound(unknown.detail, true_reason=refusal.true_reason) from None


def _may_join(draft: _Draft) -> bool:
    """Whether an identical call may be waiting, even if this one could run. A retry must not run beside it."""
    verdict = draft.verdict
    if draft.stands_alone:
        return False
    if verdict.status in WAITING or verdict.fields.get("basis") == Basis.REMEMBERED:
        return True
    # It may have been held by a total, which this one has yet to be added to, or by a rule that goes by the clock.
    return bool(verdict.count) or any(rule.after or "now" in rule.when for rule in draft.setup.rules)


def _record(draft: _Draft, parent: Run | None = None) -> tuple[Call, Run | None]:
    """`_store`, within the share of the tool's source. A step that can't have a place there now becomes a job."""
    source, caller = draft.setup.tool.source, parent or current.get()
    if not source or draft.status != Status.RUNNING:
        return _store(draft, parent)
    try:
        place = shares.take(source, draft.call, caller)
    except Unavailable:
        if not (draft.call.step and caller and caller.can_pause):
            raise
        draft.call.background = True
        return _store(draft, parent)
    with place:
        call, run = _store(draft, parent)
        return call, place.give_to(run)


def _store(draft: _Draft, parent: Run | None) -> tuple[Call, Run | None]:
    """Write the call's row. A job is sent to the workers, and a call that may run at once comes with its run."""
    call = draft.call
    try:
        draft = _write(draft)
    except IntegrityError:
        earlier = repeats.made_at_the_same_moment(call)
        if earlier:
            return repeats.confirmed(earlier, call), None
        raise
    except rules.Denied:  # What has filled the total may be a retry of this very request.
        earlier = repeats.made_at_the_same_moment(call) if draft.stands_alone else repeats.already_waiting(call)
        if earlier:
            return repeats.confirmed(earlier, call), None
        raise
    rules.note(draft.verdict.applied)
    if draft.order.listener and twins.withdraw_if_left(call, draft.order.listener):
        return call, None
    if draft.status == Status.QUEUED:
        dispatch.start(call)
    if draft.verdict.plan and draft.status == Status.RUNNING:
        return call, Run(call, draft.verdict.plan, parent)
    return call, None


def _write(draft: _Draft) -> _Draft:
    """The row, its share of totals and of a quota, and its files are written together. Most calls have only the row.

    A total may hold or deny the call, so this returns the draft as it was written.
    """
    call, setup = draft.call, draft.setup
    has_quota = quotas.applies(call, setup.row)
    with contextlib.ExitStack() as stack:
        # Inside the caller's transaction, a savepoint keeps a lost race from breaking it.
        if connection.in_atomic_block or draft.verdict.files or draft.verdict.count or has_quota:
            stack.enter_context(transaction.atomic())
        if draft.verdict.count:
            draft = dataclasses.replace(draft, verdict=draft.verdict.count())
        if draft.status in WAITING:
            call.background = draft.order.background or setup.tool.background
        if draft.status in (*WAITING, Status.QUEUED):
            _require_findable(draft.order)
        call.joinable = draft.status in WAITING and not draft.stands_alone
        states.create(call, draft.status, has_webhooks=setup.has_webhooks, **draft.verdict.fields)
        if has_quota:
            quotas.count(call, setup.row)
        if draft.verdict.files:
            files.link(call, draft.verdict.files, is_input=True)
    return draft


def _require_findable(order: Order) -> None:
    """Whichever process runs the call later has only the tool's id to go by."""
    tool = order.tool
    if not (order.rules.needs_catalog and isinstance(tool, ExuluTool)) or tool.source:
        return
    if catalog.find(tool.id) is not tool:
        raise DeclarationError(tool.id, "this call would run later, so the tool must be passed to exulu.register().")
