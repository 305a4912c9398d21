"""The AI SDK's own chat class as the client, sending answers by itself as the docs advise."""

import json
import subprocess

import pytest

from tests.support.model import Use
from tests.support.node import FOLDER
from tests.support.provider import Provider
from tools_app import OAuthConfig
from tools_app.models import AgentTool, Call

ASK = Use("ask_billing", {"message": "Pay 5"})


class UseChat:
    def __init__(self, process):
        self._process = process

    def do(self, *command, requests=1):
        """Gives the last text, or the error. Any other number of requests would be a stall or a loop."""
        print(json.dumps(command), file=self._process.stdin, flush=True)
        vars(self).update(json.loads(self._process.stdout.readline()))
        assert self.requests == requests
        return self.error or next((part["text"] for part in reversed(self.parts) if part["type"] == "text"), "")

    @property
    def parts(self):
        return self.messages[-1]["parts"]

    @property
    def states(self):
        return [(part["type"].removeprefix("tool-"), part["state"]) for part in self.parts if "toolCallId" in part]

    @property
    def action(self):
        return [part["data"] for part in self.parts if part["type"] == "data-action"][-1]


@pytest.fixture
def sdk(node, served, api, model):
    command = [node.program, FOLDER / "use_chat.js", f"{served}/api/v1/agents/support/chat", api.token]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield UseChat(process)
        process.kill()


def test_text_progress_a_mended_call_and_regenerating(sdk, model, offer):
    @offer
    def add(a: int, b: int):
        yield "adding"
        return a + b

    model.script = [["Let me see.", Use("add", '{"a": ')], Use("add", {"a": 1, "b": 2})]

    assert sdk.do("say", "1 + 2?") == "3"
    assert (sdk.progress, sdk.states) == (["adding"], [("add", "output-error"), ("add", "output-available")])

    model.script = ["Three."]
    assert (sdk.do("regenerate"), len(sdk.messages)) == ("Three.", 2)
    assert (sdk.do("say", "Thanks"), len(sdk.messages)) == ("Thanks", 4)


def test_two_approvals_are_sent_together_and_the_same_message_goes_on(sdk, model, paid):
    model.script = [[Use("pay", {"amount": 5}), Use("pay", {"amount": 6})], Use("pay", {"amount": 7})]
    sdk.do("say", "Pay")

    sdk.do("answer", True, requests=0)
    sdk.do("answer", False, "Too much")
    assert sdk.states == [("pay", "output-available"), ("pay", "output-denied"), ("pay", "approval-requested")]
    assert "Too much" in model.tool_results()[1]

    assert (sdk.do("answer", True), paid, len(sdk.messages)) == ("Paid 7.", [5, 7], 2)


@pytest.mark.parametrize("agent", ["support", "billing"])
def test_an_id_that_javascript_would_round_is_shown_whole_and_the_yes_counts(sdk, model, billing, paid, agent):
    AgentTool.objects.filter(tool_id="pay").update(agent=agent)
    model.script = [Use("pay", {"amount": 2**53 + 1})]
    if agent == "billing":
        model.script.insert(0, ASK)
    sdk.do("say", "Pay")
    [asked] = [part for part in sdk.parts if part.get("state") == "approval-requested"]

    sdk.do("answer", True)

    assert (asked["input"], paid) == ({"amount": "9007199254740993"}, [2**53 + 1])


def test_regenerating_or_writing_on_ends_the_waiting_call(sdk, model, paid):
    model.script = [Use("pay"), Use("pay")]
    sdk.do("say", "Pay")
    sdk.do("regenerate")

    assert sdk.do("say", "Never mind") == "Never mind"
    assert ([call.status for call in Call.objects.all()], paid) == (["denied"] * 2, [])


def test_a_reviewers_call_asks_again_until_it_is_decided(sdk, api, rita, model, paid):
    AgentTool.objects.update(approval="reviewer")
    model.script = [Use("pay")]
    sdk.do("say", "Pay")
    sdk.do("answer", True)
    assert (sdk.states, sdk.action["can_decide"]) == ([("pay", "approval-requested")], False)

    api.of(rita).decide("approve", {"id": sdk.action["call_id"]})

    assert sdk.do("answer", True) == "Paid 1."


@pytest.mark.parametrize("agent", ["support", "billing"])
def test_approval_and_then_consent(sdk, model, billing, offer, ada, client, agent):
    with Provider() as provider:
        offer(lambda: "Lunch.", id="events", oauth=OAuthConfig(**provider.options), needs_approval=True)
        AgentTool.objects.filter(tool_id="events").update(agent=agent)
        model.script = [ASK, Use("events")] if agent == "billing" else [Use("events")]
        sdk.do("say", "Today?")
        for _ in range(2):  # The second time it is still not connected.
            sdk.do("answer", True)
            assert (sdk.states[-1], sdk.action["type"]) == (("events", "approval-requested"), "authorization")
        client.force_login(ada)

        client.get("/oauth/callback", provider.agree(client.post(sdk.action["url"]).url))

        assert sdk.do("answer", True) == "Lunch."


def test_another_agents_approvals_reach_the_user_one_after_the_other(sdk, model, billing, paid):
    model.script = [ASK, Use("pay", {"amount": 5}), Use("pay", {"amount": 6}), "Paid only 5."]
    sdk.do("say", "Pay")
    sdk.do("answer", True)

    assert (sdk.do("answer", False), paid) == ("Paid only 5.", [5])
    assert sdk.states == [("ask_billing", "output-available"), ("pay", "output-available"), ("pay", "output-denied")]
    assert (sdk.do("say", "Thanks"), model.tool_results()) == ("Thanks", ["Paid only 5."])


def test_after_an_error_the_turn_can_go_on_and_repeats_no_call(sdk, model, paid):
    model.script = [Use("pay"), 401]
    sdk.do("say", "Pay")

    assert "refused the key" in sdk.do("answer", True)

    assert (sdk.do("retry"), paid) == ("Paid 1.", [1])
