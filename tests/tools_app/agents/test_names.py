"""Aliases, the descriptions of inputs, and tools that are only for other tools."""

import json

import pytest
from pydantic import BaseModel, Field

from tests.support.api import problem
from tools_app import ToolContext, exulu
from tools_app.models import AgentTool, Call, RefusedCall
from tools_app.setup import manifest


class Query(BaseModel):
    fields: str = Field("", description="A sparse fieldset.")


@pytest.fixture
def fit(offer):
    @offer
    def erp_get_customer(number: int = 1, query: Query | None = None):
        return f"Customer {number}."

    offer(lambda: "Other.", id="other")

    def fit(**tools):
        return manifest.apply(json.dumps({"agents": {"support": {"tools": tools}}}))

    fit(erp_get_customer={"alias": "my_account"})
    return fit


def listed(api, **query):
    return api.get("/agents/support/tools", **query).json()["results"]


def test_a_tool_is_listed_and_found_by_its_alias_and_recorded_by_its_id(api, fit):
    assert (listed(api)[0]["id"], listed(api)[0]["tool_id"]) == ("my_account", "erp_get_customer")
    for dialect in "openai", "openai-responses", "anthropic", "gemini", "bedrock":
        text = json.dumps(listed(api, dialect=dialect, strict="true"))
        assert ("my_account" in text, "erp_get" in text) == (True, False)
    assert [listed(api, q=words)[0]["id"] for words in ("my_account", "account")] == ["my_account"] * 2

    assert {api.call(name)["tool"] for name in ("my_account", "erp_get_customer")} == {"erp_get_customer"}
    assert problem(api.execute("my_account", {"number": "x"})) == (422, "invalid_inputs")
    assert RefusedCall.objects.get().tool_id == "erp_get_customer"


def test_an_alias_is_no_way_around_a_rule_or_a_key(api, fit):
    first = api.call("my_account", key="k")
    manifest.apply("rules: {none: {tools: [erp_get_customer], then: deny}}")

    assert problem(api.execute("my_account")) == (403, "rule_denied")
    assert {api.call(name, key="k")["id"] for name in ("my_account", "erp_get_customer")} == {first["id"]}


def test_a_waiting_call_is_joined_under_either_name(api, fit):
    fit(erp_get_customer={"approval": "user"})

    assert api.call("my_account")["id"] == api.call("erp_get_customer")["id"]


def test_an_outsider_does_not_learn_what_an_alias_stands_for(api, fit, finance):
    AgentTool.objects.update(groups=[finance.pk])

    reply = api.execute("my_account")

    assert (reply.status_code, "erp_get" in reply.text) == (404, False)
    assert "none of the groups" in RefusedCall.objects.get().reason


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        ({"other": {"alias": "my_account"}}, "my_account is also the alias of erp_get_customer"),
        ({"other": {"alias": "x"}, "erp_get_customer": {"alias": "x"}}, "x is also the alias of"),
        ({"other": {"alias": "erp_get_customer"}}, "is the id of another tool"),
        ({"other": {"alias": "search-tools"}}, "Use letters, digits"),
        ({"other": {"input_descriptions": {"nuber": "x"}}}, "no input 'nuber' to describe"),
    ],
)
def test_a_clash_or_an_unknown_input_is_refused(fit, tools, cause):
    with pytest.raises(manifest.ManifestError, match=cause):
        fit(**tools)


def test_two_tools_can_swap_their_aliases(api, fit):
    fit(other={"alias": "spare"})

    fit(other={"alias": "my_account"}, erp_get_customer={"alias": "spare"})

    assert api.call("my_account")["result"] == "Other."


def test_a_later_tool_does_not_take_over_an_alias(api, fit, register):
    register(lambda: "The newcomer.", id="my_account")

    assert api.call("my_account")["result"] == "Customer 1."
    with pytest.raises(manifest.ManifestError, match="my_account is the alias of erp_get_customer"):
        fit(my_account={"enabled": True})


def test_an_inputs_description_is_replaced_on_one_agent_only(api, fit):
    fit(erp_get_customer={"input_descriptions": {"number": "Their number.", "query.fields": "Leave this out."}})

    schema = json.dumps(listed(api)[0]["input_schema"])
    assert [text in schema for text in ("Their number.", "Leave this out.", "sparse")] == [True, True, False]
    assert "sparse" in json.dumps(exulu.tools["erp_get_customer"].json_schema)
    assert manifest.apply(manifest.export()) == []


def test_a_hidden_tool_is_only_for_other_tools(api, fit, offer):
    @offer(resumable=True)
    def wrapper(ctx: ToolContext):
        return ctx.step("erp_get_customer", {"number": 7}).result

    fit(erp_get_customer={"approval": "user"})
    waiting = api.call("my_account")
    fit(erp_get_customer={"hidden": True})
    assert api.decide("approve", waiting).json()["error"]["code"] == "not_allowed"
    fit(erp_get_customer={"approval": "never"})

    assert [each["id"] for each in (*listed(api), *listed(api, q="customer account"))] == ["other", "wrapper"]
    assert [api.execute(name).status_code for name in ("my_account", "erp_get_customer")] == [404, 404]
    assert api.call(wrapper)["result"] == "Customer 7."
    assert Call.objects.get(step=1).tool_id == "erp_get_customer"
