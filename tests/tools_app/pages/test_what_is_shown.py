import pytest
from django.urls import reverse
from django.utils import timezone

from tools_app.definition import docstrings
from tools_app.models import AgentTool, Call


def test_rows_tell_calls_apart_by_their_inputs_and_give_the_reason(api, pay, ada, client):
    calls = [api.call(pay, {"to": name}) for name in ("<Eve>", "Mallory" + "y" * 5000)]
    client.force_login(ada)

    batch = {"call": [call["id"] for call in calls], "decision": "deny", "reason": "Too dear"}
    pages = [client.post("/approvals", batch, follow=True).text, client.get(reverse("tools_app:recent_calls")).text]

    for page in pages:
        assert "to: &lt;Eve&gt;" in page
        assert "to: Mallory" in page
        assert "y" * 100 not in page
        assert page.count("Reason: Too dear") == 2


@pytest.mark.parametrize(
    ("model", "change", "said"),
    [
        (AgentTool, {"enabled": False}, "can't run now"),
        (AgentTool, {"fixed": {"currency": "USD"}}, "is outdated"),
        (Call, {"expires_at": timezone.now()}, "waited too long"),
    ],
)
def test_a_call_that_can_no_longer_run_is_not_offered_for_approval(api, pay, ada, client, model, change, said):
    url = api.call(pay, {"to": "Eve"})["action"]["url"]
    client.force_login(ada)
    assert 'value="approve"' in client.get(url).text

    model.objects.update(**change)

    page, inbox = client.get(url).text, client.get("/approvals").text
    assert (said in page, 'value="approve"' in page, 'value="deny"' in page) == (True, False, True)
    assert (said in inbox, 'name="call"' in inbox) == (True, False)


def test_inputs_that_a_description_lists_are_described_beside_their_values(api, offer, ada, client):
    def pay(to: str): ...

    tool = offer(pay, needs_approval=True, description="Sends money.\n\nArgs:\n    to: Who gets it.")
    client.force_login(ada)

    page = client.get(api.call(tool, {"to": "Eve"})["action"]["url"]).text

    assert ("Args:" in page, page.count("Who gets it.")) == (False, 1)


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    to: Who,\n        at length.\n\n    sum: How much.\n\n",
        "  Args:\n      to: Who.\n",
        "Parameters\n----------\nto : str\n    Who.\n\n",
        ":param to: Who,\n    at length.\n:type to: str\n",
    ],
)
def test_only_the_section_on_inputs_is_left_out(section):
    assert docstrings.without_parameters(f"Pays.\n\n{section}It can't be undone.") == "Pays.\n\nIt can't be undone."
