"""The examples in the guides to writing tools, run as they are printed."""

import asyncio

import pytest
from pydantic_ai.models.test import TestModel as ScriptedModel

from tests.support.docs import blocks
from tools_app import File, testing
from tools_app.models import AgentTool


def run(page, **names):
    names["__name__"] = __name__
    exec("\n".join(blocks(f"docs/guides/{page}", "python")), names)
    return names


@pytest.fixture
def guide(register, support):
    names = run("write-tools.md")
    return names | run("items.md") | run("from-python.md", pay_out=names["pay_out"])


def test_the_guides_own_test_passes(guide):
    guide["test_a_large_payout_needs_a_reviewer"](db=None)


def test_a_call_from_python_does_not_wait_for_its_user(guide):
    testing.set_up(guide["pay_out"], config={"bank_key": "test-key"})
    AgentTool.objects.filter(tool_id="pay_out").update(agent_id="support")

    assert guide["pay_small_claim"]("ORD-1001") == "Paid 20.0 EUR."


def test_the_long_task_ends_with_what_it_returns(guide):
    assert testing.submit(guide["reindex"], {"pages": ["a", "b"]}).result == "The index is up to date."


def test_the_example_takes_ids_from_the_client_and_returns_records(guide):
    call = testing.submit(guide["search_attached"], {"word": "s"}, items=["returns"])

    assert call.result == "Send goods back within 30 days."
    assert [item.model_dump() for item in call.items] == [{"id": "returns", "url": "/handbook/returns"}]


def test_a_pydantic_ai_agent_uses_a_tool(guide, api, ada):
    answer = asyncio.run(guide["ask"](ScriptedModel(), ada, "Help"))

    assert "This agent has no skills." in answer.output


def test_the_steps_page(register, support):
    def refund_balance(customer: str):
        return "Refunded."

    def send_email(to: str, text: str):
        return "Sent."

    register(send_email, id="send_email", needs_approval=False)
    refund = register(refund_balance, id="refund_balance", needs_approval=True)

    run("steps.md", refund_balance=refund)["test_closing"](db=None)


def test_the_files_page(register, support):
    call = testing.submit(run("files.md")["shout"], {"text": File(b"quiet", name="a.txt")})

    assert [file.read() for file in call.files] == [b"QUIET"]
