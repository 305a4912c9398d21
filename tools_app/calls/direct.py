"""Calls made from Python: `tool.execute()`, `aexecute()`, `stream()`, `enqueue()` and `ctx.enqueue()`."""

import contextlib
import functools
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import pydantic_core
from asgiref.sync import sync_to_async
from django.db import connection
from pydantic import BaseModel

from tools_app.agents import offering
from tools_app.calls import files, submit
from tools_app.calls.checking import stand_ins
from tools_app.calls.order import Order
from tools_app.calls.running import dispatch, run, values
from tools_app.calls.telling import representation
from tools_app.definition import file, plain_json, secret_inputs
from tools_app.definition.config import ExuluConfig
from tools_app.definition.errors import CallFailed, InvalidInputs, Refusal
from tools_app.definition.file import File
from tools_app.definition.results import Outcome, ToolResult
from tools_app.definition.tool import Execution, ExuluTool
from tools_app.files import store
from tools_app.models import AgentTool, Call, Origin, Status
from tools_app.models.fields import User
from tools_app.runtime import bridge, callbacks, contexts, database, threads


@dataclass(frozen=True)
class Sender:
    """Who is making a call from Python: the developer's own code, a model, or the tool that `parent` is running."""

    origin: Origin
    parent: run.Run | None = None


def execute(tool: ExuluTool, agent: str, execution: Execution) -> Outcome:
    with database.platform_connection():
        return outcome_of(_performed(tool, agent, execution, current_sender()))


async def aexecute(tool: ExuluTool, agent: str, execution: Execution) -> Outcome:
    sender = current_sender()
    return await _on_a_thread(lambda: outcome_of(_performed(tool, agent, execution, sender)), sender)


async def call_for_model(tool: ExuluTool, agent: str, execution: Execution) -> Outcome:
    """Make the call for `tool.tool`. A model chose it, so it still asks for approval. A failure doesn't raise."""
    parent = run.current.get()
    if parent:
        sender = Sender(Origin.TOOL, parent)
    else:
        sender = Sender(Origin.MODEL)
    return await _on_a_thread(lambda: representation.as_outcome(_performed(tool, agent, execution, sender)), sender)


async def schema_for_model(tool: ExuluTool, agent: str) -> dict[str, Any]:
    """The schema for `tool.tool`, as the agent lists it."""

    def read() -> dict[str, Any]:
        row = AgentTool.objects.filter(agent=str(getattr(agent, "pk", agent)), tool_id=tool.id).first()
        return offering.as_listed(tool, row or AgentTool()).json_schema

    return await database.query(read)


def stream(tool: ExuluTool, agent: str, execution: Execution) -> Iterator[ToolResult]:
    with database.platform_connection():
        call, first_run = _submit(tool, agent, execution, current_sender())
    given = run_until_settled(tool, call, first_run)
    try:
        while True:
            # The caller's code runs between two values, and may open a connection.
            with database.platform_connection():
                value = next(given, None)
            if value is None:
                break
            yield value.as_tool_result()
    finally:
        with database.platform_connection():
            given.close()
    outcome = outcome_of(call)
    if call.is_waiting:
        yield outcome


def enqueue(tool: ExuluTool, agent: str, execution: Execution) -> str:
    sender = current_sender()
    return _enqueue(_order(tool, agent, execution, sender, background=True), sender)


def enqueue_nested(parent: run.Run, tool: ExuluTool | str, inputs: object) -> str:
    sender = Sender(Origin.TOOL, parent)
    return _enqueue(_order(tool, parent.call.agent_id, {"inputs": inputs}, sender, background=True), sender)


def step_order(parent: run.Run, tool: ExuluTool | str, inputs: object) -> tuple[Order, Refusal | None]:
    """The order for a step. If its inputs are refused already, that comes with an order that has none."""
    _require_no_transaction(tool)
    order = functools.partial(_order, tool, parent.call.agent_id, sender=Sender(Origin.TOOL, parent), background=False)
    try:
        return order({"inputs": inputs}), None
    except Refusal as refusal:
        return order({}), refusal


def run_until_settled(
    tool: ExuluTool | None, call: Call, attempt: run.Run | None
) -> Generator[values.Value, None, None]:
    """Run the call on this thread, retries included, until it is final or waits for a person."""
    while True:
        if attempt:
            yield from attempt.execute()
        if call.is_final or call.is_waiting:
            return
        call.refresh_from_db()
        step = dispatch.step_under_way(call)
        if step:
            for _ in run_until_settled(None, step, None):
                pass
            call.refresh_from_db()
        attempt = None
        if call.status == Status.QUEUED:
            attempt = dispatch.claim(call, tool)
        if not (attempt or call.is_final or call.is_waiting):
            database.release()
            time.sleep(0.05)  # A retry is waiting for its time, or another process has claimed the call.


def as_sent(inputs: object, user: User | None, parent: run.Run | None = None) -> object:
    """Turn Python values, such as dates, models and files, into the JSON that a client would have sent."""

    def stored(value: object) -> str:
        if not isinstance(value, File):
            raise TypeError(f"A {type(value).__name__} is not JSON.")
        if value.id:
            return value.id
        try:
            if parent and files.masked(value, parent.mask) is not value:
                raise _holds_a_secret()
            marks = parent and files.marks_in(value, parent.received)
            if marks:
                raise stand_ins.refusal(marks)
            return str(bridge.off_the_loop(lambda: store.save_once(value, user)).pk)
        except Refusal as refusal:
            refusals.append(refusal)  # pydantic would wrap it in an error of its own.
            return ""

    refusals: list[Refusal] = []
    inputs = secret_inputs.reveal(inputs)
    with file.written_by(stored):
        if isinstance(inputs, BaseModel):
            inputs = inputs.model_dump(mode="json", by_alias=True, exclude_unset=True, round_trip=True)
        else:
            with contextlib.suppress(ValueError, TypeError):  # The pipeline will refuse them, and name the field.
                inputs = pydantic_core.to_jsonable_python(inputs, fallback=stored)
    if refusals:
        raise refusals[0]
    return inputs


async def _on_a_thread(function: Callable[[], Outcome], sender: Sender) -> Outcome:
    # Only the thread that has a transaction open sees its rows. Otherwise each execution gets a thread of its own.
    if await sync_to_async(lambda: connection.in_atomic_block)():
        return await sync_to_async(function)()

    def work() -> Outcome:
        run.current.set(sender.parent)
        return function()

    return await threads.on_own_thread(work)


def _performed(tool: ExuluTool, agent: str, execution: Execution, sender: Sender) -> Call:
    call, first_run = _submit(tool, agent, execution, sender)
    for _ in run_until_settled(tool, call, first_run):
        pass
    return call


def _submit(tool: ExuluTool, agent: str, execution: Execution, sender: Sender) -> tuple[Call, run.Run | None]:
    _require_no_transaction(tool)
    return _submitted(_order(tool, agent, execution, sender, background=False), sender)


def _enqueue(order: Order, sender: Sender) -> str:
    call, _ = bridge.off_the_loop(lambda: _submitted(order, sender))
    return str(call.pk)


def _submitted(order: Order, sender: Sender) -> tuple[Call, run.Run | None]:
    call, first_run = submit.submit_direct(order)
    if sender.parent and call.is_waiting:
        sender.parent.has_waiting_child = True
    return call, first_run


def _require_no_transaction(tool: ExuluTool | str) -> None:
    if database.in_transaction():
        raise RuntimeError(
            f"Tool {getattr(tool, 'id', tool)!r} can't be executed inside a transaction: a rollback would erase the "
            "record of something that has happened. Call it outside atomic(), or use enqueue()."
        )


def outcome_of(call: Call, error: type[CallFailed] = CallFailed) -> Outcome:
    """Raises `error` if the call has ended without success."""
    outcome = representation.as_outcome(call)
    if call.is_final and call.status != Status.SUCCEEDED:
        message = call.error_message or outcome.model_output
        failure = error(call_id=str(call.pk), status=call.status, code=call.error_code or call.status, message=message)
        failure.source_reply = outcome.source_reply
        if call.traceback:
            failure.add_note(call.traceback)
        raise failure
    return outcome


def _order(tool: ExuluTool | str, agent: str, given: Execution, sender: Sender, *, background: bool) -> Order:
    unknown = set(given) - set(Execution.__annotations__)
    if unknown:
        raise TypeError(f"Unknown argument {min(unknown)!r}. A tool's own fields go in inputs={{...}}.")
    if not isinstance(given.get("config"), ExuluConfig | None):
        raise TypeError("config takes only an ExuluConfig. A tool's settings come from its agent.")
    inherited: dict[str, Any] = {}
    parent = sender.parent
    parent_call = None
    if parent:
        parent.require_going()
        parent_call = parent.call
        inherited = {
            "user": parent_call.user,
            "conversation": parent_call.conversation,
            "project": parent_call.project,
            "items": parent_call.context_items,
        }
    chosen = {name: given.get(name) or inherited.get(name) for name in ("user", "conversation", "project", "items")}
    inputs = as_sent(given.get("inputs"), chosen["user"], parent)
    order = Order(
        tool=tool,
        agent_id=str(getattr(agent, "pk", agent)),
        origin=sender.origin,
        inputs=inputs,
        background=background,
        parent=parent_call,
        **chosen,  # type: ignore[arg-type]
    )
    if parent and plain_json.is_plain(inputs):
        on_record = plain_json.dumps(secret_inputs.hide(inputs, order.known_tool())[0])
        if parent.mask(on_record) != on_record:
            raise _holds_a_secret()
        stand_ins.refuse_in(inputs, parent.received)
    return order


def _holds_a_secret() -> InvalidInputs:
    problem = "They hold a secret, and inputs are kept on record. Give the tool a variable param instead."
    return InvalidInputs([plain_json.error_at((), problem)])


def current_sender() -> Sender:
    """Work out who is calling. Only the project's own code counts as the user's approval."""
    parent = run.current.get()
    if parent or callbacks.is_running() or not contexts.is_known():
        return Sender(Origin.TOOL, parent)
    return Sender(Origin.DIRECT)
