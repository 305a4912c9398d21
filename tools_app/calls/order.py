"""What a door asks of the pipeline, and the rules that depend on which door it is."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from django.utils import timezone
from django.utils.crypto import salted_hmac

from tools_app import catalog
from tools_app.agents import access, offering
from tools_app.calls import files
from tools_app.calls.checking import outdated
from tools_app.calls.repeating.listeners import Listener
from tools_app.definition import fixed_inputs, plain_json, secret_inputs
from tools_app.definition import inputs as input_parsing
from tools_app.definition.errors import Refusal, Unauthenticated
from tools_app.definition.tool import ExuluTool
from tools_app.models import ApplicationUser, Call, Origin, encryption
from tools_app.models.fields import User
from tools_app.runtime import compiled, log_ids, tracing

MAX_LABEL_CHARS = 255
MAX_ITEMS = 1000


@dataclass(frozen=True, kw_only=True)
class OriginRules:
    """How calls are treated that come in by one door. The defaults are those for a REST client."""

    is_metered: bool = True  # The call counts towards its user's rate limit.
    needs_switch: bool = True  # If false, a tool in code runs unless an administrator has switched it off.
    counts_as_approved: bool = False  # It needs no approval from its user. A reviewer is still asked.
    needs_catalog: bool = True  # A call that will run later must be of a tool that the catalog can find.
    reaches_hidden_tools: bool = False
    # A model that asks again writes its inputs anew. It may write 3.0 where it wrote 3, or spell out a default.
    may_respell_numbers: bool = False
    may_spell_out_defaults: bool = False


ORIGINS: dict[str, OriginRules] = {
    Origin.REST: OriginRules(),
    Origin.ADMIN: OriginRules(reaches_hidden_tools=True),
    Origin.MCP: OriginRules(may_respell_numbers=True),
    Origin.CHAT: OriginRules(may_respell_numbers=True, may_spell_out_defaults=True),
    Origin.MODEL: OriginRules(needs_switch=False),
    Origin.DIRECT: OriginRules(
        is_metered=False, needs_switch=False, counts_as_approved=True, reaches_hidden_tools=True
    ),
    Origin.TOOL: OriginRules(is_metered=False, needs_switch=False, reaches_hidden_tools=True),
    Origin.SCHEDULE: OriginRules(is_metered=False, reaches_hidden_tools=True),
    Origin.TEST: OriginRules(is_metered=False, needs_catalog=False, reaches_hidden_tools=True),
}


@dataclass(frozen=True, kw_only=True)
class Order:
    """A request for a call, before anything about it has been checked."""

    tool: ExuluTool | str  # A client or a model may name it by its alias.
    agent_id: str
    user: User | None
    origin: Origin
    inputs: object = None
    background: bool = False
    conversation: str | None = None
    project: str | None = None
    items: Sequence[str] | None = None
    idempotency_key: str | None = None
    parent: Call | None = None
    step: int | None = None
    created_at: datetime = field(default_factory=timezone.now)
    listener: Listener | None = None  # For a client that has no call ids, and repeats a request to get its outcome.

    @property
    def rules(self) -> OriginRules:
        return ORIGINS[self.origin]

    @property
    def tool_id(self) -> str:
        return self.tool if isinstance(self.tool, str) else self.tool.id

    def by_id(self) -> "Order":
        """The same order with the tool's id in place of an alias. It makes a query.

        A tool names its steps by id, so that renaming one for a model doesn't change what a replay asks for.
        """
        if isinstance(self.tool, ExuluTool) or self.origin == Origin.TOOL:
            return self
        return replace(self, tool=offering.id_behind(self.tool, self.agent_id))

    def draft(self) -> Call:
        """An unsaved call for this order. It has no inputs yet. Raises `Refusal`."""
        for name in ("conversation", "project", "idempotency_key"):
            _check_label(name, getattr(self, name) or "")
        if self.items is not None:
            if not isinstance(self.items, list | tuple) or len(self.items) > MAX_ITEMS:
                raise Refusal(f"items must be a list of up to {MAX_ITEMS} ids.")
            for item in self.items:
                _check_label("Each of items", item)
        owner = ApplicationUser.of(self.user)
        if self.user is not None and not self.user.is_authenticated:
            raise Unauthenticated("An anonymous user can't call tools.")
        call = compiled.instance(
            Call,
            agent_id=self.agent_id,
            tool_id=self.tool_id,
            username=self.user.get_username() if self.user else "",
            external_user_id=owner.external_id if owner else "",
            origin=str(self.origin),
            created_at=self.created_at,
            request_id=log_ids.request_id.get(),
            traceparent=tracing.traceparent() or "",
            parent_id=self.parent.pk if self.parent else None,
            step=self.step,
            depth=self.parent.depth + 1 if self.parent else 0,
            conversation=self.conversation or "",
            project=self.project or "",
            context_items=None if self.items is None else list(self.items),
            idempotency_key=self.idempotency_key or "",
        )
        call.user = self.user
        return call

    def add_inputs(self, call: Call, setup: access.Setup | None = None) -> None:
        """Give the call its inputs, and a fingerprint that identical requests share. Raises `InvalidInputs`.

        If any input is a secret, `inputs` has stars in its place, and `ciphertext` holds what was really sent.
        A request that is only compared with an earlier one needs no `setup`, and then its files aren't stored.
        """
        sent = input_parsing.read(self.inputs)
        asked = [str(call.user_id), call.agent_id, call.tool_id, self._as_compared(sent)]
        where = [call.conversation, call.project, call.context_items]
        call.fingerprint = hashlib.sha256(json.dumps([asked, where], sort_keys=True).encode()).hexdigest()
        if setup:
            tool: ExuluTool | None = setup.tool
            sent = self._completed(sent, call, setup)
        else:
            tool = self.known_tool()

        call.inputs, secrets = secret_inputs.hide(sent, tool)
        if tool and secrets:
            tool._parser.refuse_rounded(sent)
            call.ciphertext = encryption.encrypt(plain_json.dumps(sent))
            call.fingerprint = keyed(call.fingerprint)

    def _as_compared(self, sent: dict[str, Any]) -> Any:
        if self.rules.may_spell_out_defaults:
            sent = _without_defaults(sent, self.known_tool())
        if self.rules.may_respell_numbers:
            return _with_plain_numbers(sent)
        return sent

    def _completed(self, sent: dict[str, Any], call: Call, setup: access.Setup) -> dict[str, Any]:
        """The inputs with those that an administrator has fixed, and with an id for each file."""
        call.tool_revision, call.fixed, call.identity_digest = outdated.terms(setup.tool, setup.row, setup.identity)
        if call.fixed:
            sent = fixed_inputs.put_in(sent, call.fixed)
        if setup.tool._parser.takes_files:
            sent = files.with_ids(sent, setup.tool, self.user)
        return sent

    def known_tool(self) -> ExuluTool | None:
        if isinstance(self.tool, str):
            return catalog.find(self.tool)
        return self.tool


def _without_defaults(sent: dict[str, Any], tool: ExuluTool | None) -> dict[str, Any]:
    if tool is None:
        return sent
    fields = tool.json_schema.get("properties", {})
    defaults = {name: each["default"] for name, each in fields.items() if isinstance(each, dict) and "default" in each}
    return {name: value for name, value in sent.items() if name not in defaults or not _is_same(value, defaults[name])}


def _is_same(one: object, other: object) -> bool:
    """They are compared as text, because Python takes 1 and True for equal."""
    first, second = (json.dumps(_with_plain_numbers(each), sort_keys=True) for each in (one, other))
    return first == second


def _with_plain_numbers(value: object) -> Any:
    """A copy with 3 for 3.0."""
    return json.loads(json.dumps(value), parse_float=_plainest)


def _plainest(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def keyed(fingerprint: str) -> str:
    """A plain hash would let whoever reads the database try out short passwords."""
    return salted_hmac("tools_app.calls.order", fingerprint, algorithm="sha256").hexdigest()


def _check_label(name: str, text: object) -> None:
    if not isinstance(text, str) or len(text) > MAX_LABEL_CHARS or not plain_json.is_plain(text):
        raise Refusal(f"{name} must be text of up to {MAX_LABEL_CHARS} characters, with no NUL or lone surrogate.")
