import asyncio

import httpx2
import pydantic_ai
import pytest

from tests.support.model import Use
from tools_app import AgentModel, ExuluTool, ToolDeps, exulu
from tools_app.models import Call


@pytest.fixture
def run(api, ada, model):
    async def run(tool):
        async with httpx2.AsyncClient() as http:
            theirs = AgentModel("openai-compatible", "scripted", model.url).for_pydantic_ai(http)
            return await pydantic_ai.Agent(theirs, tools=[tool.tool]).run("Go", deps=ToolDeps("support", ada))

    return lambda tool: asyncio.run(run(tool))


def test_inputs_are_validated_and_the_call_is_on_record(run, model, register):
    def double(run: int):
        return run * 2

    model.script = [Use("double", {"run": "many"}), Use("double", {"run": "4"})]

    assert run(register(double)).output == "8"
    assert "valid integer" in model.tool_results()[0]
    assert Call.objects.values_list("origin", "username").get() == ("model", "ada")


def test_the_model_is_not_shown_the_inputs_that_are_fixed_on_its_agent(run, model, offer):
    @offer(row={"fixed": {"owner": "acme"}})
    def report(owner: str, title: str):
        return f"{owner}: {title}"

    model.script = [Use("report", {"title": "Bug"})]

    assert run(report).output == "acme: Bug"
    assert list(model.requests[0]["tools"][0]["function"]["parameters"]["properties"]) == ["title"]


def test_an_open_object_stays_open(run, model, register):
    schema = {"type": "object", "properties": {"labels": {"type": "object"}}}
    about = {"id": "label", "name": "Label", "description": "Labels.", "type": "function"}

    run(register(ExuluTool(**about, input_schema=schema, execute=lambda inputs: "")))

    assert "additionalProperties" not in model.requests[0]["tools"][0]["function"]["parameters"]["properties"]["labels"]


def test_approval_is_not_skipped_and_only_the_developer_gets_the_link(run, model, paid):
    model.script = [Use("pay")]

    result = run(exulu.tools["pay"])

    assert ("waits for the user's approval" in result.output, paid) == (True, [])
    assert result.all_messages()[2].parts[0].metadata.action["url"] not in str(model.requests)
