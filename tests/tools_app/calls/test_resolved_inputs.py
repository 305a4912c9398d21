"""A call has one set of inputs for its whole life, and an approval covers those, across a deployment too."""

import itertools
import json
import uuid
from dataclasses import dataclass, field
from importlib import import_module
from typing import Annotated

import pytest
from django.apps import apps
from pydantic import BaseModel, Field, SecretStr, computed_field, field_serializer

from tests.tools_app.steps.helpers import ended, step_of
from tools_app import ToolContext, exulu
from tools_app.calls.checking import resolving
from tools_app.models import Call


class Before(BaseModel):
    name: str
    dry_run: bool = True


class After(BaseModel):
    name: str
    dry_run: bool = False


def purge(table: str, dry_run: bool = True):
    return f"{table} {dry_run}"


def with_another_default(table: str, dry_run: bool = False): ...
def with_an_equal_default_of_another_type(table: str, dry_run: int = 1): ...
def with_a_new_input(table: str, dry_run: bool = True, cascade: bool = True): ...
def without_the_input(table: str): ...


@pytest.fixture
def deploy_anew(register):
    def deploy_anew(function, tool_id="purge"):
        exulu.unregister(tool_id)
        register(function, id=tool_id, needs_approval=True)

    return deploy_anew


@pytest.mark.parametrize(
    "later", [with_another_default, with_an_equal_default_of_another_type, with_a_new_input, without_the_input]
)
@pytest.mark.parametrize("is_job", [False, True])
def test_a_call_whose_defaults_changed_is_not_run(api, ada, client, offer, deploy_anew, jobs, later, is_job):
    call = api.call(offer(purge, needs_approval=True), {"table": "orders"}, background=is_job)
    if is_job:
        api.decide("approve", call)

    deploy_anew(later)
    api.decide("approve", call)
    jobs.run()

    assert (api.read(call)["error"]["code"], api.read(call)["started_at"]) == ("tool_changed", None)
    client.force_login(ada)
    shown = client.get(f"/approvals/{call['id']}").context["card"].inputs()
    assert [(each.name, each.value, each.is_default) for each in shown] == [
        ("table", "orders", False),
        ("dry_run", "true", True),
    ]


@pytest.mark.parametrize("tables", [[{"name": "orders"}], '[{"name": "orders", "dry_run": null}]'])
def test_a_default_deep_in_the_inputs_counts_too(api, offer, deploy_anew, tables):
    def before(tables: list[Before]): ...
    def after(tables: list[After]): ...

    call = api.call(offer(before, id="purge", needs_approval=True), {"tables": tables})
    deploy_anew(after)

    assert api.decide("approve", call).json()["error"]["code"] == "tool_changed"


def test_a_change_that_the_call_does_not_depend_on_lets_it_run(api, offer, deploy_anew):
    def later(table: str, dry_run: bool = False):
        return f"later {dry_run}"

    call = api.call(offer(purge, needs_approval=True), {"table": "orders", "dry_run": True})
    deploy_anew(later)

    assert api.decide("approve", call).json()["result"] == "later True"


def test_a_default_that_is_made_anew_each_time_runs_as_it_was_shown(api, ada, client, offer):
    class Letter(BaseModel):
        reference: uuid.UUID = Field(default_factory=uuid.uuid4)
        number: int = Field(default_factory=itertools.count().__next__)

    @offer(needs_approval=True)
    def send(letter: Letter):
        return letter

    call = api.call(send, {"letter": {}})
    client.force_login(ada)
    [shown] = client.get(f"/approvals/{call['id']}").context["card"].inputs()

    assert json.loads(api.decide("approve", call).json()["result"]) == json.loads(shown.value)


def test_a_call_that_waits_from_before_defaults_were_kept_still_runs(api, offer):
    call = api.call(offer(purge, needs_approval=True), {"table": "orders"})
    Call.objects.update(resolved=None)

    assert api.decide("approve", call).json()["result"] == "orders True"


def test_a_computed_field_is_no_default_and_gives_no_secret_away(api, offer):
    class Login(BaseModel):
        password: SecretStr

        @computed_field
        def address(self) -> str:
            return f"db://{self.password.get_secret_value()}@{uuid.uuid4()}"

    def connect(login: Login): ...

    call = api.call(offer(connect, needs_approval=True), {"login": {"password": "hunter2"}})

    assert "hunter2" not in str(Call.objects.values().get())
    assert api.decide("approve", call).json()["status"] == "succeeded"


def test_a_set_and_a_sentinel_are_the_same_defaults_in_another_process(api, offer, deploy_anew):
    def declared(numbers):
        unset = object()

        def purge(ids: frozenset[int] = frozenset(numbers), note: str | None = unset):
            return [sorted(ids), note is unset]

        return purge

    assert list(frozenset([0, 8])) != list(frozenset([8, 0]))
    first, second = declared([0, 8]), declared([8, 0])
    call = api.call(offer(first, needs_approval=True))
    deploy_anew(second)

    assert api.decide("approve", call).json()["result"] == "[[0,8],true]"


def test_the_limit_on_defaults_spares_a_call_that_nobody_is_asked_about(offer, monkeypatch):
    monkeypatch.setattr(resolving, "MAX_DEFAULTS", 0)

    outcome = offer(purge, needs_approval=True).execute(agent="support", inputs={"table": "orders"})

    assert outcome.result == "orders True"


Reference = Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex)]


@dataclass
class Line:
    reference: uuid.UUID = field(default_factory=uuid.uuid4)


class Payment(BaseModel):
    amount: int
    reference: Reference = Field(alias="ref")
    lines: dict[int, Line] = {}
    trace: Reference = Field(exclude=True)
    password: SecretStr = Field(default_factory=lambda: SecretStr(uuid.uuid4().hex))

    @field_serializer("reference")
    def never_asked(self, value):
        raise AssertionError

    def facts(self):
        values = self.amount, self.reference, self.lines[1].reference, self.trace, self.password.get_secret_value()
        return *values, sorted(self.model_fields_set)


def test_each_attempt_and_the_approval_function_get_the_same_defaults(offer):
    seen = []

    @offer(retries=1, needs_approval=lambda inputs, ctx: bool(seen.append(inputs.payment.facts())))
    def pay(payment: Payment):
        seen.append(payment.facts())
        assert not any(secret in str(Call.objects.values().get()) for secret in seen[0][3:5])
        if len(seen) < 4:
            raise OSError

    outcome = pay.execute(agent="support", inputs={"payment": {"amount": "5", "lines": {"01": {}}}})

    assert (outcome.status, seen) == ("succeeded", [seen[0]] * 4)
    assert (seen[0][0], seen[0][-1], Call.objects.get().ciphertext) == (5, ["amount", "lines"], "")


def test_a_default_that_is_handed_to_a_step_is_the_same_in_the_replay(api, offer):
    def pay(reference: str):
        return reference

    offer(pay, needs_approval=True)

    @offer(resumable=True)
    def settle(reference: Reference, ctx: ToolContext):
        return ctx.step("pay", {"reference": reference}).result == reference

    call = api.call(settle)
    api.decide("approve", step_of(call))

    assert ended(api, call)["result"] == "true"


def test_a_job_that_nobody_approved_keeps_its_defaults_across_a_deployment(api, offer, register, jobs):
    def later(table: str, dry_run: bool = False, cascade: bool = False):
        return [dry_run, cascade]

    call = api.call(offer(purge, background=True), {"table": "orders"}, wait=0)
    exulu.unregister("purge")
    register(later, id="purge")
    jobs.run()

    assert api.read(call)["result"] == "[true,false]"


def test_a_change_to_a_hidden_default_does_not_get_past_an_approval(api, offer, deploy_anew):
    def declared(value):
        def purge(cascade: Annotated[bool, Field(exclude=True)] = value): ...

        return purge

    call = api.call(offer(declared(False), needs_approval=True))
    deploy_anew(declared(True))

    assert api.decide("approve", call).json()["error"]["code"] == "tool_changed"


@pytest.mark.parametrize("is_migrated", [False, True])
def test_an_approver_sees_the_inputs_tidied(api, ada, client, offer, is_migrated):
    def purge(tables: list[Before]): ...

    call = api.call(offer(purge, needs_approval=True), {"tables": '[{"name": "orders"}]'})
    if is_migrated:
        Call.objects.update(resolved={"defaults": [[["tables", 0, "dry_run"], True]], "schema": ""})
        import_module("tools_app.migrations.0020_resolved_inputs_and_facts").decode_what_holds_defaults(apps, None)
    client.force_login(ada)
    [shown] = client.get(f"/approvals/{call['id']}").context["card"].inputs()

    assert json.loads(shown.value) == [{"name": "orders", "dry_run": True}]
    assert api.decide("approve", call).json()["status"] == "succeeded"


def test_a_check_that_fails_after_a_wait_is_told_in_each_readers_words(api, ada, client, offer, deploy_anew):
    call = api.call(offer(purge, needs_approval=True), {"table": "orders"})
    deploy_anew(with_another_default)
    client.force_login(ada)

    to_the_model = api.decide("approve", call).json()["model_output"]
    to_the_person = client.get(f"/approvals/{call['id']}").context["card"].outcome()

    assert to_the_model == f"The call failed: It was not run. {resolving.DEFAULTS_CHANGED}"
    assert to_the_person == (
        "It did not run. The tool or its settings changed while it waited, so it must be asked for again."
    )
