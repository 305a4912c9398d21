"""Runs the first release's own code, and writes the files that these tests compare today's code with.

    git worktree add ../release d771385
    python -m tests.release.record ../release

It rewrites stored/. Run it only to record more of the release, never to make a failing test pass.
"""

import base64
import gzip
import hashlib
import json
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from tests.release import installation
from tests.release.browser import PASSWORD, sign_in, submit
from tests.support import deployment as deployments
from tests.support.model import Model, Use
from tests.support.provider import Provider

LEAVE_THE_CHECKOUT_ALONE = {"PYTHONDONTWRITEBYTECODE": "1"}

MANIFEST = """
variables:
  bank_key: {value: the-first-bank-key}
  model_key: {value: the-model-key}
  region: {value: eu, secret: false, description: Where the shop ships.}
skills:
  returns: {description: When something comes back., instructions: Ask for the order.}
agents:
  support:
    name: Support
    open_to_all: true
    applications: [Shop]
    skills: [returns]
    tools:
      pay: {enabled: true, reviewer_group: finance, config: {bank_key: bank_key, fee: 2}}
      reconcile: {enabled: true, config: {bank_key: bank_key}}
      notify: {enabled: true}
      events: {enabled: true}
      count: {enabled: true}
      ask_billing: {enabled: true, approval: never}
  billing:
    name: Billing
    open_to_all: true
    model: {provider: openai-compatible, name: scripted, base_url: "MODEL_URL", api_key: model_key}
    tools:
      pay: {enabled: true, config: {bank_key: bank_key}}
  archive:
    name: Old archive
    groups: [finance]
    tools:
      count: {enabled: true, description: Counts slowly.}
  retired:
    name: Retired
    tools:
      count: {enabled: true}
"""

# This code runs inside the release, so it may use the release's internal modules.
SET_UP = """
import json
from django.contrib.auth.models import Group, User
from oauth2_provider.models import Application
from tools_app.agents import manifest, tokens
from tools_app.models import Agent, ApplicationGrant, Suspension

User.objects.create_superuser("root", password=PASSWORD)
people = [User.objects.create_user(name, password=PASSWORD) for name in ("ada", "bob", "rita")]
shop = Application.objects.create(
    name="Shop", client_id="shop", client_secret="the-shop-secret", client_type="confidential",
    authorization_grant_type="client-credentials",
)
ApplicationGrant.objects.create(application=shop, may_delegate=True)
Application.objects.create(
    name="Portal", client_id="portal", client_secret="the-portal-secret", client_type="confidential",
    authorization_grant_type="authorization-code", redirect_uris="https://portal.example/back",
)
manifest.apply(MANIFEST)
manifest.apply('''
variables: {bank_key: {value: the-bank-key}, region: {value: us}}
skills: {returns: {instructions: Ask for the receipt.}}
agents: {archive: {name: Archive, tools: {count: {description: Counts quickly.}}}}
''')
Agent.objects.get(id="retired").delete()
Suspension.objects.create(tool_id="web_search", reason="It costs too much.")
people[2].groups.add(Group.objects.get(name="finance"))
scopes = ["tools:read", "tools:call", "tools:approve"]
print(json.dumps({user.username: tokens.issue(user, scopes=scopes) for user in people}))
"""


def record_installation(database):
    with Provider() as provider, Model(Use("pay", {"amount": 8})) as model:
        env = installation.environment(provider) | LEAVE_THE_CHECKOUT_ALONE
        with deployments.standalone(installation.TOOLS, env, production=database == "postgresql") as site:
            manifest = MANIFEST.replace("MODEL_URL", model.url)
            tokens = json.loads(site.python(f"PASSWORD, MANIFEST = {PASSWORD!r}, {manifest!r}\n{SET_UP}"))
            site.serve()
            browser = sign_in(site, "ada")
            notes = {
                "model_url": model.url,
                "tokens": tokens | application_tokens(site, browser),
                "session": browser.cookies["sessionid"],
            }
            notes["calls"] = make_calls(site, notes["tokens"], browser, provider)
            notes["diary_tokens"] = provider.issued[0]
            site.web.stop()
            notes |= {"manifest": site.manage("export").stdout, "stopped_at": int(time.time()), **outside(site)}
            save(site, notes, installation.FOLDER, database)


def save(site, notes, folder, database):
    folder.mkdir(exist_ok=True)
    text = dump(site).replace(str(site.folder), "/srv/exulu")  # A source remembers where its document was read.
    (folder / f"{database}.sql.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    (folder / f"{database}.json").write_text(json.dumps(notes, indent=1) + "\n")


def application_tokens(site, browser):
    def token(client, **form):
        form |= {"client_id": client, "client_secret": f"the-{client}-secret"}
        return site.client().post("/o/token/", data=form).raise_for_status().json()

    verifier = "v" * 50
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    query = f"response_type=code&client_id=portal&code_challenge_method=S256&code_challenge={challenge}"
    back = urlsplit(submit(browser, f"/o/authorize/?{query}", allow="Authorize").headers["Location"])
    grant = {"code": parse_qs(back.query)["code"][0], "redirect_uri": "https://portal.example/back"}
    portal = token("portal", grant_type="authorization_code", code_verifier=verifier, **grant)
    shop = token("shop", grant_type="client_credentials", scope="tools:read tools:call users:delegate")
    return {"shop": shop["access_token"], "portal": portal["access_token"], "portal_refresh": portal["refresh_token"]}


def make_calls(site, tokens, browser, provider):
    """Gives each call, by a name for it, as its own user last read it."""
    clients = {name: site.client(tokens[name]) for name in ("ada", "bob", "shop")}
    clients["shop"].headers["Exulu-User"] = "customer-7"
    ada, made = clients["ada"], {}

    def call(name, tool, inputs, status, user="ada", headers=None, **body):
        path = f"/api/v1/agents/support/tools/{tool}/execute"
        reply = clients[user].post(path, json={"inputs": inputs, **body}, headers=headers).raise_for_status().json()
        assert reply["status"] == status, reply
        made[name] = user, reply["id"]
        return reply

    def decide(reply, decision, **body):
        ada.post(f"/api/v1/calls/{reply['id']}/{decision}", json=body).raise_for_status()

    call("finished", "count", {"to": 3}, "succeeded", headers={"Idempotency-Key": "count-once"})
    call("failed", "count", {"to": 0}, "failed")
    call("delegated", "count", {"to": 1}, "succeeded", user="shop")
    decide(call("denied", "pay", {"amount": 1}, "awaiting_approval"), "deny", reason="Not today.")
    decide(call("remembered", "notify", {}, "awaiting_approval", conversation="c1"), "approve", remember=True)
    connected = call("connected", "events", {}, "awaiting_authorization")
    browser.get(
        "/oauth/callback", params=provider.agree(submit(browser, connected["action"]["url"]).headers["Location"])
    )
    assert deployments.wait_until_final(ada, connected["id"])["status"] == "succeeded"
    assert ada.post("/api/v1/agents/support/tools/no_such_tool/execute", json={}).status_code == 404

    call("for_user", "pay", {"amount": 5}, "awaiting_approval", headers={"Idempotency-Key": "pay-once"})
    call("for_reviewer", "pay", {"amount": 500}, "awaiting_approval")
    call("for_consent", "events", {}, "awaiting_authorization", user="bob")
    made["child"] = "ada", call("paused", "ask_billing", {"message": "Pay 8"}, "awaiting_approval")["action"]["call"]
    call("job", "reconcile", {"month": "May"}, "queued")
    decide(call("approved_job", "pay", {"amount": 6}, "awaiting_approval", background=True), "approve", wait=0)
    return {
        name: {"reader": user, "reply": clients[user].get(f"/api/v1/calls/{call_id}").json()}
        for name, (user, call_id) in made.items()
    }


def outside(site):
    """What the installation keeps outside its database."""
    files = [site.data / "secret_key", site.data / "encryption_keys", *site.data.glob("broker/*/*.message")]
    files += [path for path in site.data.glob("files/**/*") if path.is_file()]
    kept = {"data_folder": {str(file.relative_to(site.data)): file.read_text() for file in files}}
    if site.redis:
        with site.redis.client() as redis:
            queues = list(redis.scan_iter(_type="list"))
            kept["redis"] = {queue.decode(): [each.decode() for each in redis.lrange(queue, 0, -1)] for queue in queues}
    return kept


def dump(site):
    if not site.postgres:
        with closing(sqlite3.connect(site.data / "exulu.sqlite3")) as database:
            return "\n".join(database.iterdump())
    command = [site.postgres.program("pg_dump"), "--inserts", "--no-owner", site.env["DATABASE_URL"]]
    text = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    # Session settings and psql's own commands differ between versions of PostgreSQL.
    return re.sub(r"^(SET |\\(un)?restrict ).*\n", "", text, flags=re.MULTILINE)


if __name__ == "__main__":
    deployments.EXULU[-1] = str(Path(sys.argv[1], "manage.py").resolve(strict=True))
    record_installation("sqlite")
    record_installation("postgresql")
