"""Two processes race for a total, and two reviewers race with a correction."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.deployment import wait_until_final

TOOLS = '''
from tools_app import exulu

@exulu.tool(needs_approval=False)
def pay(amount: int, batch: int) -> int:
    """Pays."""
    return amount
'''
SET_UP = {
    "agents": {"support": {"tools": {"pay": {"editable": ["amount"]}}}},
    "rules": {
        "cap": {
            "tools": ["pay"],
            "total": {"of": "inputs.amount", "over": 1000, "per": "month", "by": "inputs.batch"},
            "then": "deny",
        },
        "large": {
            "tools": ["pay"],
            "when": "inputs.amount > 100",
            "then": "review",
            "reviewer_group": "finance",
            "approvals": 2,
        },
    },
}
REVIEWERS = """
from django.contrib.auth.models import Group, User
from tools_app.people import tokens
from tools_app.setup import manifest
manifest.apply({manifest!r})
for name in "rita", "ravi":
    Group.objects.get(name="finance").user_set.add(User.objects.create_user(name))
    print(tokens.issue(User.objects.get(username=name), scopes=["tools:call", "tools:approve"]))
"""


@pytest.fixture
def clients(deploy):
    """Ada's client of each of two web processes, and then a reviewer's of each."""
    deployment = deploy(tools=TOOLS, env={"EXULU_WORKERS": "false"})
    ada = deployment.offer_all()
    reviewers = deployment.python(REVIEWERS.format(manifest=json.dumps(SET_UP))).split()
    webs = [deployment.serve(wait=False) for _ in range(2)]
    for web in webs:
        web.wait_until_ready()
    return [deployment.client(token, web=web) for token, web in zip([ada, ada, *reviewers], webs * 2, strict=True)]


def at_once(*requests):
    with ThreadPoolExecutor(len(requests)) as threads:
        return list(threads.map(lambda each: each[0].post(f"/api/v1{each[1]}", json=each[2]), requests))


def test_races_pass_no_total_and_run_nothing_that_an_approver_has_not_seen(clients):
    first, second, rita, ravi = clients
    path = "/agents/support/tools/pay/execute"

    replies = at_once(*[(client, path, {"inputs": {"amount": 90, "batch": 0}}) for client in (first, second)] * 15)
    assert sorted(reply.status_code for reply in replies) == [200] * 11 + [403] * 19

    for batch in range(1, 9):
        [made] = at_once((first, path, {"inputs": {"amount": 900, "batch": batch}}))
        approve = f"/calls/{made.json()['id']}/approve"
        rival = {"changes": {"amount": 700}} if batch % 2 else {}

        replies = at_once((rita, approve, {"changes": {"amount": 800}}), (ravi, approve, rival))

        call = first.get(f"/api/v1/calls/{made.json()['id']}").json()
        assert (call["edits"], call["action"]["approvals"]) == (1, {"given": 1, "needed": 2})
        if rival:
            assert sorted(reply.status_code for reply in replies) == [202, 409]
        amount = call["inputs"]["amount"]
        at_once((ravi if amount == 800 else rita, approve, {"edits": 1}))
        assert wait_until_final(second, call["id"])["result"] == str(amount)
        more = at_once((second, path, {"inputs": {"amount": 1001 - amount, "batch": batch}}))
        more += at_once((second, path, {"inputs": {"amount": 1000 - amount, "batch": batch}}))
        assert [reply.status_code for reply in more] == [403, 202]
