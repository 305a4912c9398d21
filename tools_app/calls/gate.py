"""The checks before every run. They are made when a call is submitted, and again after any wait."""

import contextlib
import functools
import logging
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from tools_app import catalog
from tools_app.agents import access, from_user, language_model, shaping
from tools_app.agents.rules.judging import Finding
from tools_app.calls import files, states
from tools_app.calls.approving import approvals
from tools_app.calls.checking import outdated, resolving, rules
from tools_app.calls.checking.outdated import ToolChanged
from tools_app.calls.order import ORIGINS
from tools_app.calls.repeating import repeats
from tools_app.credentials import connections, kinds
from tools_app.definition import file, fixed_inputs, plain_json, secret_inputs
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import Conflict, InvalidInputs, NotFound, Refusal
from tools_app.definition.tool import Credential, ExuluTool
from tools_app.models import Approver, Call, Connection, Origin, Status
from tools_app.models.encryption import EncryptionKeyError
from tools_app.people import standing
from tools_app.runtime import bridge, callbacks, database, masking

logger = logging.getLogger(__name__)

# These doors have just read the user and checked their token. Any other may hold a user that it read hours ago.
_ONE_CALL_A_REQUEST = (Origin.REST, Origin.MCP, Origin.ADMIN)


@dataclass(frozen=True)
class Plan:
    """All that a run needs."""

    tool: ExuluTool
    inputs: object
    context: ToolContext
    mask: masking.Mask
    connection: Connection | None
    shaping: shaping.Shaping | None


@dataclass(frozen=True)
class Verdict:
    """The status that the call must enter next, with that status's fields. If it may run, there is also a plan."""

    status: Status
    fields: dict[str, Any] = field(default_factory=dict)
    plan: Plan | None = None
    files: Collection[str] = ()  # The ids of the files that the call takes.
    applied: Sequence[Finding] = ()  # The rules that apply, and that the call doesn't list yet.
    # If the call must be added to a total, this does so and gives the verdict that holds. Raises `Refusal`.
    # It must be called inside the transaction that writes the call.
    count: Callable[[], "Verdict"] | None = None


@dataclass(frozen=True)
class _Checked:
    """A call whose inputs are valid."""

    call: Call
    setup: access.Setup
    stored: resolving.Stored
    inputs: resolving.Resolved
    approver: Approver | None  # Whom the tool's own policy asks.
    plan: Plan
    files: Collection[str]


def setup_for(call: Call, tool: ExuluTool) -> access.Setup:
    if call.username and call.user is None:
        raise NotFound("The call's user no longer exists.")
    door = ORIGINS[call.origin]
    setup = access.setup_for(
        call.user, call.agent_id, tool, needs_switch=door.needs_switch, may_be_hidden=door.reaches_hidden_tools
    )
    if call.user is not None:
        _require_standing(call)
    identity = from_user.values_for(call.user, tool, setup.row)
    if identity:
        return replace(setup, identity=identity)
    return setup


def _require_standing(call: Call) -> None:
    """A call that has waited was read just now, together with its user."""
    user, is_new = call.user, call._state.adding
    if is_new and call.origin in _ONE_CALL_A_REQUEST and not call.parent_id:
        standing.require(user)
        return
    if is_new:
        user = standing.read_again(user)
    standing.require(user)
    standing.require_application(user)


def examine(call: Call, setup: access.Setup, corrected: resolving.Stored | None = None) -> Verdict:
    """Resolve the inputs, judge them by the rules, and work out whether the call must wait. Raises `Refusal`."""
    tool = setup.tool
    if not outdated.is_made_for(call, outdated.terms(tool, setup.row, setup.identity)):
        raise ToolChanged(outdated.TOOL_CHANGED)
    stored = corrected or stored_inputs(call)
    _, secrets_sent = secret_inputs.hide(stored.sent, tool)
    mask = masking.Mask(setup.settings.secrets, sent=secrets_sent)
    context = _context(call, setup)
    taken = files.taken(stored.sent, tool, call.user)

    # Validators and `needs_approval` are the developer's code, and may fail like the tool itself.
    with masking.hidden_from_logs(mask), file.given(taken):
        try:
            with _developers_code(tool):
                inputs = resolving.resolve(call, tool, stored)
                approver = approvals.needed(setup, inputs, context)
        except InvalidInputs as refusal:
            _require_good_fixed_inputs(call, setup, refusal)
            errors = fixed_inputs.explained(refusal.errors, list(setup.row.fixed))
            raise InvalidInputs([{**each, "message": mask(each["message"])} for each in errors]) from None
        except ToolChanged:
            raise
        except (Exception, SystemExit) as error:
            return _crashed(call, error)

    connection = None
    if tool.credential:
        connection = _connection(call, tool.credential)
    plan = Plan(tool, inputs.value, context, mask, connection, _shaping(call, setup))
    checked = _Checked(call, setup, stored, inputs, approver, plan, taken)
    if setup.rules or call.counted:
        return _judged(checked, rules.judge(call, setup, inputs.with_stars()))
    return _verdict(checked, [])


def _judged(checked: _Checked, judgement: rules.Judgement) -> Verdict:
    verdict = _verdict(checked, judgement.enforced())
    verdict = replace(verdict, fields=verdict.fields | judgement.changes_to_record(), applied=judgement.newly_applied)
    if judgement.is_counted:
        return verdict
    return replace(verdict, count=lambda: _judged(checked, judgement.counted()))


def _verdict(checked: _Checked, enforced: list[Finding]) -> Verdict:
    call, setup, tool = checked.call, checked.setup, checked.setup.tool
    approval = approvals.standing(call, setup, checked.approver, enforced)
    if approval.must_ask or tool.retries or tool.resumable:
        resolving.require_storable(checked.inputs)
    fields = approval.fields | resolving.changes_to_record(call, checked.inputs, checked.stored)

    if approval.must_ask:
        return Verdict(Status.AWAITING_APPROVAL, fields, files=checked.files)
    if tool.credential and checked.plan.connection is None:
        return Verdict(Status.AWAITING_AUTHORIZATION, fields | kinds.asking_for(tool.credential), files=checked.files)
    fields["settings_used"] = setup.settings.shown
    fields["shaping"] = setup.row.result or None
    return Verdict(Status.RUNNING, fields, checked.plan, checked.files)


def examine_again(call: Call, tool: ExuluTool | None = None) -> Verdict:
    """Check a call that has waited. It has a row already, so what would have been a refusal makes it fail."""
    if call.step and call.has_lost_its_parent():
        return Verdict(Status.CANCELLED)
    try:
        tool = tool or tool_of(call)
        if call.started_at and not tool.resumable and Call.objects.steps_of(call.pk).exists():
            raise ToolChanged("The tool is no longer resumable, so it would repeat what its steps have done.")
        repeats.require_no_retry_has_run(call)
        return examine(call, setup_for(call, tool))
    except Refusal as refusal:
        return _failed(call, refusal)


def carry_out(call: Call, verdict: Verdict, **fields: Any) -> Verdict | None:
    """Move a call that has waited as the verdict says, and return the one that held. None if another was first."""
    with contextlib.ExitStack() as stack:
        if verdict.count:
            stack.enter_context(transaction.atomic())
            if not states.lock(call):
                return None
            verdict = _counted(call, verdict.count)
        if not states.move(call, verdict.status, **verdict.fields, **fields):
            return None
    rules.note(verdict.applied)
    return verdict


def _counted(call: Call, count: Callable[[], Verdict]) -> Verdict:
    try:
        with transaction.atomic():
            return count()
    except Refusal as refusal:
        return _failed(call, refusal)


def _failed(call: Call, refusal: Refusal) -> Verdict:
    code = refusal.code
    if isinstance(refusal, NotFound):
        code = "not_allowed"
    fields = states.failure(code, f"{states.not_run(call)} {refusal.detail}", refusal.true_reason)
    if isinstance(refusal, rules.Denied):
        return Verdict(Status.FAILED, fields | rules.naming(call, refusal.applied), applied=refusal.applied)
    return Verdict(Status.FAILED, fields)


def tool_of(call: Call) -> ExuluTool:
    if call.tool_revision and not catalog.find(call.tool_id):
        raise ToolChanged("Its source no longer has the tool.")
    return access.tool_named(call.tool_id, call.agent_id)


def _context(call: Call, setup: access.Setup) -> ToolContext:
    return ToolContext(
        config=setup.settings.values,
        agent=call.agent_id,
        call_id=str(call.pk),
        user=call.user,
        external_user_id=call.external_user_id or None,
        conversation=call.conversation or None,
        project=call.project or None,
        items=call.context_items,
        _identity=setup.identity,
        _model=lambda: bridge.off_the_loop(lambda: language_model.model_named(call.agent_id)),
    )


def _shaping(call: Call, setup: access.Setup) -> shaping.Shaping | None:
    """It is read anew after each wait. An approval is for what a call does, and not for what is kept of its result."""
    if not setup.row.result:
        return None
    if shaping.problems(setup.row.result):
        raise access.not_configured(setup.tool, call.agent_id, "valid settings for its result")
    return shaping.Shaping.of(setup.row.result)


def _crashed(call: Call, error: BaseException) -> Verdict:
    logger.error("The checks of %s crashed.", call, exc_info=error)
    trace = plain_json.storable(masking.for_logs("".join(traceback.format_exception(error))))
    message = "The tool crashed while checking the call, and was not run."
    return Verdict(Status.FAILED, states.failure("tool_crashed", message, trace))


def _require_good_fixed_inputs(call: Call, setup: access.Setup, refusal: InvalidInputs) -> None:
    """No caller can mend a fixed input that is wrong by itself. One that only clashes with theirs is for them."""
    for name in fixed_inputs.blamed(refusal, list(setup.row.from_user)):
        raise from_user.unfit(name, setup.row.from_user[name]) from None
    if fixed_inputs.blamed(refusal, list(setup.row.fixed)):
        with _developers_code(setup.tool):
            wrong = fixed_inputs.problems(setup.tool, setup.row.fixed)
        if wrong:
            need = f"another value for its fixed input {min(wrong)!r}"
            raise access.not_configured(setup.tool, call.agent_id, need) from None


def stored_inputs(call: Call) -> resolving.Stored:
    try:
        return resolving.read(call)
    except EncryptionKeyError as error:
        raise Conflict(str(error), code="not_configured") from None


@contextlib.contextmanager
def _developers_code(tool: ExuluTool) -> Iterator[None]:
    """That code may be slow, so the platform's connection is given back first."""
    if _has_own_checks(tool):
        database.release()
    try:
        with callbacks.running():
            yield
    finally:
        if _has_own_checks(tool):
            database.release_if_unused()


@functools.lru_cache(maxsize=8192)
def _has_own_checks(tool: ExuluTool) -> bool:
    """Whether it has an approval function, or a validator or default that is a function."""
    schema = ""
    if isinstance(tool.input_schema, type):
        schema = repr(tool.input_schema.__pydantic_core_schema__)
    return callable(tool.needs_approval) or any(
        kind in schema for kind in ("'function-", "default_factory", "post_init")
    )


def _connection(call: Call, credential: Credential) -> Connection | None:
    """The user's connection, or None if they must be asked. If nobody could answer, the call is refused."""
    approvals.require_person(call, f"its user's account at {credential.provider}")
    connection = connections.usable(call.user_id, credential)
    if connection:
        return connection
    kinds.of(credential).require_askable(credential, call.user)
    return None
