"""Inputs that an administrator has fixed for a tool on one agent."""

import json
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, RootModel, SecretStr

from tests.support.api import Api, problem
from tools_app import ExuluTool
from tools_app.definition import dialects
from tools_app.definition.errors import InvalidInputs
from tools_app.models import AgentTool, Call
from tools_app.setup import manifest

FIXED = {"owner": "acme", "body.labels": ["bot"]}
SENT = {"body": {"title": "Bug"}}
WHOLE = {"owner": "acme", "body": {"title": "Bug", "labels": ["bot"]}}


class Body(BaseModel):
    title: str
    labels: list[str]


class Issue(BaseModel):
    owner: str
    body: Body | None = None
    token: SecretStr | None = None


@pytest.fixture
def ran():
    return []


@pytest.fixture(params=[Issue, Issue.model_json_schema()], ids=["model", "json schema"])
def report(request, offer, ran):
    def execute(inputs):
        ran.append(inputs if isinstance(inputs, dict) else inputs.model_dump(exclude_unset=True))

    tool = ExuluTool(id="report", description="Reports.", input_schema=request.param, execute=execute)
    return offer(tool, row={"fixed": FIXED})


def shown(api):
    return api.get("/agents/support/tools").json()["results"][0]["input_schema"]


def test_no_listing_shows_them(api, report):
    listings = [api.get("/agents/support/tools").text]
    for name in dialects.DIALECTS:
        listings += [api.get("/agents/support/tools", dialect=name, strict=strict).text for strict in (False, True)]

    assert all("title" in each and "owner" not in each and "labels" not in each for each in listings)
    assert shown(api)["required"] == ["body"]  # The fixed labels make a body, and a body needs its title.
    assert "owner" in report.json_schema["properties"]

    AgentTool.objects.update(fixed={"body.labels": [], "body.title": "Bug"})

    assert (list(shown(api)["properties"]), shown(api)["required"]) == (["owner", "token"], ["owner"])


def test_the_approver_the_record_and_the_tool_all_have_them(api, ada, client, report, ran):
    call = api.call(report, {"body": json.dumps(SENT["body"])})
    client.force_login(ada)

    assert (call["inputs"], call["fixed_inputs"]) == (WHOLE, ["body.labels", "owner"])
    assert "acme" in client.get(call["action"]["url"]).text
    assert (api.decide("approve", call).json()["status"], ran) == ("succeeded", [WHOLE])


def test_a_caller_who_sends_one_is_refused(api, ada, report):
    for field, inputs in [
        ("owner", {"owner": "acme"}),
        ("owner", {"owner": None}),
        ("OWNER", {"OWNER": "other"}),
        ("Body", {"Body": {"labels": []}}),
        ("body.labels", {"body": {"title": "Bug", "labels": []}}),
        ("body.labels", {"body": '{"title": "Bug", "labels": []}'}),
    ]:
        said = [{"field": field, "message": "An administrator has fixed this input. Leave it out."}]
        assert api.execute(report, inputs).json()["errors"] == said
    assert problem(api.execute(report, {"body": [1]})) == (422, "invalid_inputs")
    with pytest.raises(InvalidInputs, match="has fixed"):
        report.execute(agent="support", user=ada, inputs=WHOLE)
    assert not Call.objects.exists()


@pytest.mark.parametrize("fixed", [{**FIXED, "owner": "other"}, {"owner": "acme"}])
def test_a_waiting_call_never_runs_after_they_change(api, report, ran, fixed):
    call = api.call(report, SENT)

    AgentTool.objects.update(fixed=fixed)

    assert (api.decide("approve", call).json()["error"]["code"], ran) == ("tool_changed", [])


def test_nor_does_an_approved_job_that_was_made_before_any_was_fixed(api, report, ran, jobs):
    AgentTool.objects.update(fixed={})
    call = api.call(report, WHOLE | {"owner": "other"}, background=True)
    api.decide("approve", call, wait=0)

    AgentTool.objects.update(fixed=FIXED)
    jobs.run()

    assert (api.read(call)["error"]["code"], ran) == ("tool_changed", [])


def test_the_order_of_a_fixed_objects_fields_is_no_change(api, report):
    AgentTool.objects.update(fixed={"body": {"title": "Bug", "labels": []}})
    call = api.call(report, {"owner": "acme"})

    AgentTool.objects.update(fixed={"body": {"labels": [], "title": "Bug"}})

    assert api.decide("approve", call).json()["status"] == "succeeded"


def test_a_repeat_joins_the_waiting_call_until_they_change(api, report):
    first = api.call(report, SENT)
    assert api.call(report, SENT)["id"] == first["id"]

    AgentTool.objects.update(fixed={**FIXED, "owner": "other"})

    assert api.call(report, SENT)["inputs"]["owner"] == "other"
    assert api.read(first)["error"]["code"] == "tool_changed"


def test_an_idempotency_key_gives_the_first_call_whatever_is_fixed_now_and_secrets_stay_hidden(api, report, ran):
    sent = {**SENT, "token": "hunter2"}
    first = api.decide("approve", api.call(report, sent, key="k")).json()

    AgentTool.objects.update(fixed={**FIXED, "owner": "other"})

    assert (api.call(report, sent, key="k"), len(ran)) == (first, 1)
    assert first["inputs"] == {**WHOLE, "token": "***"}
    assert "hunter2" not in str(Call.objects.values().get())


@pytest.mark.parametrize("fixed", [{"owner": 5}, {"gone": 1}, {"token": "hunter2"}])
def test_one_that_no_longer_fits_the_tool_is_for_the_administrator_to_mend(api, report, fixed):
    AgentTool.objects.update(fixed=fixed)

    reply = api.execute(report, {} if "owner" in fixed else {"owner": "acme"})

    assert problem(reply) == (409, "not_configured")
    assert f"fixed input {min(fixed)!r}" in reply.json()["detail"]


def test_one_that_only_clashes_with_the_callers_inputs_is_for_the_caller_to_mend(api, offer):
    class Cat(BaseModel):
        kind: Literal["cat"]

    class Dog(BaseModel):
        kind: Literal["dog"]
        breed: str

    pet = RootModel[Annotated[Cat | Dog, Field(discriminator="kind")]]
    tool = ExuluTool(id="buy", description="Buys.", input_schema=pet, execute=repr, needs_approval=False)
    offer(tool, row={"fixed": {"breed": "pug"}})

    assert "breed" not in str(shown(api))
    assert api.call(tool, {"kind": "dog"})["status"] == "succeeded"
    assert "change the others to suit it" in api.execute(tool, {"kind": "cat"}).json()["errors"][0]["message"]


def test_they_hold_for_one_agent_only(api, bob, report, support):
    type(support).objects.create(id="sales", name="Sales", open_to_all=True).tools.create(
        tool_id="report", enabled=True
    )

    assert Api.of(bob).call(report, {"owner": "other"}, agent="sales")["fixed_inputs"] == []


def test_the_manifest_round_trips_them_and_refuses_wrong_ones(report):
    def apply(fixed):
        return manifest.apply(f"agents: {{support: {{tools: {{report: {{fixed: {fixed}}}}}}}}}")

    apply("{owner: 007, body.labels: [no, '1']}")
    exported = manifest.export()
    apply("null")
    assert AgentTool.objects.get().fixed == {}

    manifest.apply(exported)

    assert AgentTool.objects.get().fixed == {"owner": "007", "body.labels": ["no", "1"]}
    assert manifest.apply(exported) == []
    for fixed, said in [
        ("{ownr: acme}", "no such input.*owner"),
        ("{body.labels: 5}", "valid (list|array)"),
        ("{token: hunter2}", "It is a secret"),
        ("{body: {title: a, labels: []}, body.title: b}", "inside body"),
    ]:
        with pytest.raises(manifest.ManifestError, match=said):
            apply(fixed)
