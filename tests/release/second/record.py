"""Runs the second release's own code, and writes stored/.

    git worktree add ../release 87745a3
    python -m tests.release.second.record ../release

Run it only to record more of the release, never to make a failing test pass.
"""

import json
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.release.browser import PASSWORD, sign_in, submit
from tests.release.record import LEAVE_THE_CHECKOUT_ALONE, outside, save
from tests.release.second import surroundings
from tests.release.second.surroundings import Surroundings, audit_of, call_by_mcp, history_of, timeline_of
from tests.support import deployment as deployments
from tests.support.receiver import SECRET
from tests.support.waiting import wait_for

DOCUMENT = """
openapi: 3.1.0
info: {title: The shop, version: "1"}
paths:
  /orders/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getOrder
      parameters: [{name: fields, in: query, schema: {type: array, items: {type: string}}}]
      responses: {"200": {description: The order.}}
    patch:
      operationId: changeOrder
      requestBody:
        content: {application/json: {schema: {type: object, properties: {note: {type: string}}}}}
      responses: {"200": {description: The order.}}
    delete:
      operationId: deleteOrder
      responses: {"200": {description: It is gone.}}
"""

MANIFEST = """
variables:
  bank_key: {value: the-first-bank-key}
  notes_key: {value: the-notes-key}
  shop_key: {value: the-shop-key}
  hook_secret: {value: "HOOK_SECRET"}
  region: {value: eu, secret: false, description: Where the shop ships.}
sources:
  notes: {url: "notes_url/mcp", auth: {type: key, variable: notes_key}}
  printer: {server: printer}
  shop: {kind: openapi, document: shop.yaml, url: "shop_url", auth: {type: key, variable: shop_key, header: X-Key}}
  old_notes: {url: "notes_url/mcp"}
webhooks:
  ops: {url: "receiver_url", secret: hook_secret, events: [call.awaiting_approval], tools: [pay]}
skills:
  returns: {description: When something comes back., instructions: Ask for the order.}
agents:
  support:
    name: Support
    open_to_all: true
    skills: [returns]
    tools:
      pay: {enabled: true, config: {bank_key: bank_key}}
      sign: {enabled: true, approval: reviewer, reviewer_group: legal}
      reserve: {enabled: true, quota: {calls: 1000, per: month}}
      book: {enabled: true}
      notes_search: {enabled: true}
      notes_delete: {enabled: true, approval: never, fixed: {folder: support}}
      printer_print: {enabled: true}
      shop_getOrder: {enabled: true}
      shop_changeOrder: {enabled: true, approval: never}
  billing:
    name: Old billing
    open_to_all: true
    tools:
      pay: {enabled: true, approval: reviewer, reviewer_group: finance, config: {bank_key: bank_key}}
      reserve: {enabled: true, groups: [finance]}
  retired:
    name: Retired
    skills: [returns]
    tools:
      reserve: {enabled: true}
"""

LATER_MANIFEST = """
variables: {bank_key: {value: the-bank-key}, region: {value: us}}
sources: {notes: {timeout: 60}}
skills: {returns: {instructions: Ask for the receipt.}}
agents: {billing: {name: Billing, tools: {reserve: {description: Reserves for the finance team.}}}}
"""

# This code runs inside the release, so it may use the release's internal modules.
ADD_PEOPLE = """
import json
from django.contrib.auth.models import Group, User
from tools_app.agents import tokens

root = User.objects.create_superuser("root", password=PASSWORD)
people = [User.objects.create_user(name, password=PASSWORD) for name in ("ada", "rita", "leaver")]
people[1].groups.add(Group.objects.get(name="legal"))
scopes = ["tools:read", "tools:call", "tools:approve"]
issued = {user.username: tokens.issue(user, scopes=scopes) for user in people}
print(json.dumps(issued | {"root": tokens.issue(root, scopes=["config:manage"])}))
"""

HISTORY_PAGES = [
    *(f"{model}/history/" for model in ("agent", "agenttool", "variable", "source", "skill", "webhook")),
    "agent/history/?deleted",
    "agent/billing/history/",
    "source/notes/history/",
]


def record_installation(database):
    with ExitStack() as stack:
        around = Surroundings(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        env = around.environment | LEAVE_THE_CHECKOUT_ALONE
        site = stack.enter_context(deployments.standalone(surroundings.TOOLS, env, production=database == "postgresql"))
        tokens = set_up(site, around)
        root = sign_in(site, "root")
        change_the_set_up(site, root, tokens)
        nina = around.sign_on(site, groups=["finance", "elsewhere"])
        tokens["nina"] = site.token("nina")

        calls = Calls(site, tokens)
        make_finished_calls(calls)
        wait_for(lambda: len(around.receiver.got) == 3, what="the deliveries for the finished calls")
        site.manage("erase", "leaver", "--noinput")
        around.receiver.answer = 503
        around.receiver.got.clear()
        make_waiting_calls(calls)
        wait_for(lambda: len({each["id"] for each in around.receiver.got}) == 4, what="each delivery to fail")

        notes = {
            **around.addresses,
            "tokens": tokens,
            "session": nina.cookies["sessionid"],
            "files": calls.clients["ada"].get("/api/v1/files").json()["results"],
            "calls": calls.as_they_read(root),
            "history": {page: history_of(root, page) for page in HISTORY_PAGES},
        }
        site.web.stop()
        stopped_at = int(time.time())
        notes["deliveries"] = {each["id"]: each["body"] for each in around.receiver.got}
        audit_of(site)  # An export is itself an entry in the next one.
        notes |= {"audit": audit_of(site), "manifest": site.manage("export").stdout, "document": DOCUMENT}
        save(site, notes | {"stopped_at": stopped_at, **outside(site)}, surroundings.STORED, database)


def set_up(site, around):
    manifest = MANIFEST.replace("HOOK_SECRET", SECRET)
    for name, address in around.addresses.items():
        manifest = manifest.replace(name, address)
    (site.folder / "shop.yaml").write_text(DOCUMENT)
    site.apply(manifest)
    tokens = json.loads(site.python(f"PASSWORD = {PASSWORD!r}\n{ADD_PEOPLE}"))
    site.serve()
    return tokens


def change_the_set_up(site, root, tokens):
    site.client(tokens["root"]).post("/api/v1/manifest", content=LATER_MANIFEST).raise_for_status()
    assert submit(root, "/admin/tools_app/agent/retired/delete/").status_code == 302
    assert submit(root, "/admin/tools_app/source/old_notes/delete/").status_code == 302
    assert submit(root, "/admin/auth/group/add/", name="sales").status_code == 302


class Calls:
    """Makes calls, and keeps each under a name."""

    def __init__(self, site, tokens):
        self.clients = {name: site.client(token) for name, token in tokens.items()}
        self.ids = {}

    def make(self, name, tool, inputs, status, agent="support"):
        path = f"/api/v1/agents/{agent}/tools/{tool}/execute"
        reply = self.clients["ada"].post(path, json={"inputs": inputs, "conversation": "c1"}).json()
        assert reply.get("status") == status, reply
        self.ids[name] = reply["id"]
        return reply

    def decide(self, name, user, decision, **body):
        self.clients[user].post(f"/api/v1/calls/{self.ids[name]}/{decision}", json=body).raise_for_status()
        deployments.wait_until_final(self.clients["ada"], self.ids[name])

    def upload(self, name, content):
        return self.clients["ada"].post("/api/v1/files", files={"file": (name, content)}).json()["id"]

    def listed(self):
        return self.clients["ada"].get("/api/v1/calls").json()["results"]

    def as_they_read(self, root):
        return {
            name: {
                "reply": self.clients["ada"].get(f"/api/v1/calls/{call_id}").raise_for_status().json(),
                "timeline": timeline_of(root, call_id),
            }
            for name, call_id in self.ids.items()
        }


def make_finished_calls(calls):
    calls.make("finished", "reserve", {"seats": 1}, "succeeded")
    calls.make("failed", "reserve", {"seats": 0}, "failed")
    calls.make("from_mcp_source", "notes_search", {"words": "terms"}, "succeeded")
    calls.make("from_http_api", "shop_getOrder", {"id": "7"}, "succeeded")
    calls.make("approved", "pay", {"amount": 100}, "awaiting_approval", agent="billing")
    calls.decide("approved", "nina", "approve", reason="It is in the budget.")
    calls.make("denied", "pay", {"amount": 200}, "awaiting_approval", agent="billing")
    calls.decide("denied", "nina", "deny", reason="Not this year.")
    calls.make("cancelled", "pay", {"amount": 1}, "awaiting_approval")
    calls.decide("cancelled", "ada", "cancel", reason="It was a mistake.")
    calls.make("signed", "sign", {"contract": calls.upload("lease.txt", b"The lease.")}, "awaiting_approval")
    calls.decide("signed", "rita", "approve")
    reserve = "/api/v1/agents/support/tools/reserve/execute"
    calls.clients["leaver"].post(reserve, json={"inputs": {"seats": 3}}).raise_for_status()
    assert calls.clients["ada"].post(reserve, json={"inputs": {"seats": "many"}}).status_code == 422


def make_waiting_calls(calls):
    calls.make("by_rest", "pay", {"amount": 5}, "awaiting_approval")
    calls.make("for_finance", "pay", {"amount": 500}, "awaiting_approval", agent="billing")
    calls.make("for_legal", "sign", {"contract": calls.upload("loan.txt", b"The loan.")}, "awaiting_approval")
    calls.make("imported", "printer_print", {"text": "Fragile"}, "awaiting_approval")
    paused = calls.make("paused", "book", {"seats": 2}, "awaiting_approval")
    calls.ids["second_step"] = paused["action"]["call"]
    [calls.ids["first_step"]] = [each["id"] for each in calls.listed() if each["step"] == 1]
    call_by_mcp(calls.clients["ada"], "pay", {"amount": 7})
    calls.ids["by_mcp"] = calls.listed()[0]["id"]


if __name__ == "__main__":
    deployments.EXULU[-1] = str(Path(sys.argv[1], "manage.py").resolve(strict=True))
    record_installation("sqlite")
    record_installation("postgresql")
