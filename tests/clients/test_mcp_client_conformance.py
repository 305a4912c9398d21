"""The conformance suite's scenarios for clients. Each is played through a source, as its users would."""

import contextlib
import fnmatch
import itertools
import json
import re
import socket
import subprocess
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
import yaml
from django.test import Client
from django.urls import reverse

from tests.clients.test_mcp_conformance import node_22  # noqa: F401 (a fixture)
from tests.support.environment import CHECKOUT
from tests.support.node import FOLDER
from tests.support.waiting import wait_for
from tools_app.models import Source, SourceState, SourceTool, Variable
from tools_app.setup import manifest
from tools_app.setup.sources import accepting, syncing
from tools_app.sources.mcp import pool

LEFT_OUT = (CHECKOUT / "docs/reference/sources.md").read_text().partition("## Conformance")[2].partition("|")[2]
SAMPLES = {"string": "text", "number": 1, "integer": 1, "boolean": True}


class Player:
    """Sets up a source for a scenario, and calls its tools."""

    def __init__(self, api, user, scenario, number):
        self.api, self.scenario, self.name = api, scenario, f"s{number}"
        self.browser = Client()
        self.browser.force_login(user)

    def play(self):
        with contextlib.suppress(manifest.ManifestError):  # Some scenarios are about what we must refuse.
            self.apply({"sources": {self.name: {"url": self.scenario["url"], "auth": self.auth(), "timeout": 20}}})
            if self.auth() != "none":
                self.sign_in()
            if self.scenario["name"] == "auth/authorization-server-migration":
                self.accept_the_new_provider()
            self.call_the_tools()

    def apply(self, content):
        manifest.apply(yaml.safe_dump(content))

    def auth(self):
        name, context = self.scenario["name"], self.scenario["context"]
        if not name.startswith("auth/"):
            return "none"
        auth = {"type": "oauth"}
        if "client_secret" in context:
            Variable.objects.get_or_create(name=self.name, defaults={"value": context["client_secret"]})
            auth |= {"client_id": context["client_id"], "client_secret": self.name}
        return auth

    def sign_in(self):
        self.agree(reverse("tools_app:connect_source", args=[self.name]))
        wait_for(lambda: not SourceState.objects.get(pk=self.name).is_syncing)
        accepting.accept(Source.objects.get(pk=self.name))

    def accept_the_new_provider(self):
        syncing.sync(self.name)
        accepting.accept_sign_in(Source.objects.get(pk=self.name))
        syncing.sync(self.name)
        self.sign_in()

    def agree(self, page):
        url = self.browser.post(page).url
        if url.startswith("http://localhost:"):
            back = httpx2.get(url, trust_env=False).headers.get("Location", "")
            self.browser.get("/oauth/callback", dict(parse_qsl(urlsplit(back).query)))

    def call_the_tools(self):
        tools = {each.name: each for each in SourceTool.objects.filter(source=self.name)}
        switches = {each.pk: {"enabled": True, "approval": "never"} for each in tools.values()}
        self.apply({"agents": {"support": {"tools": switches}}})
        asked = self.scenario["context"].get("toolCalls")
        for each in asked or [{"name": name, "arguments": sample(tool.schema)} for name, tool in tools.items()]:
            call = self.api.execute(tools[each["name"]].pk, each["arguments"]).json()
            if call.get("status") == "awaiting_authorization":
                self.agree(call["action"]["url"])
                self.api.read(call, wait=30)


def sample(schema):
    return {name: SAMPLES.get(schema["properties"][name].get("type"), {}) for name in schema.get("required", ())}


def is_left_out(name):
    return any(fnmatch.fnmatch(name, pattern) for pattern in re.findall(r"`([\w*/-]+)`", LEFT_OUT))


@pytest.mark.parametrize(
    "chosen",
    [
        "--suite all --spec-version 2026-07-28",
        # The other scenarios of 2025 are about signing in, and are the same in both revisions.
        *(f"--scenario {name} --spec-version 2025-11-25" for name in ("initialize", "tools_call", "sse-retry")),
    ],
)
def test_all_but_the_scenarios_named_in_the_docs_pass(node_22, transactional_db, support, api, ada, tmp_path, chosen):  # noqa: F811
    ada.is_staff = ada.is_superuser = True
    ada.save()
    with socket.create_server(("127.0.0.1", 0)) as door:
        door.settimeout(0.1)
        client = f"{node_22} {FOLDER / 'conformance_client.js'} {door.getsockname()[1]}"
        options = ["--command", client, *chosen.split(), "--timeout", "300000"]
        command = [node_22, FOLDER / "node_modules/.bin/conformance", "client", *options, "--output-dir", tmp_path]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as suite:
            try:
                numbers = itertools.count()
                while suite.poll() is None:
                    with contextlib.suppress(TimeoutError), door.accept()[0] as line, line.makefile() as lines:
                        scenario = json.loads(lines.readline())
                        if not is_left_out(scenario["name"]):
                            Player(api, ada, scenario, next(numbers)).play()
            finally:
                suite.kill()
                pool.current().close_all()

    checks = [
        (re.fullmatch(r"(.+)-\d{4}-\d\d-\d\dT.*", str(report.parent.relative_to(tmp_path)))[1], check)
        for report in tmp_path.rglob("checks.json")
        for check in json.loads(report.read_text())
    ]
    ours = [(scenario, check) for scenario, check in checks if not (is_left_out(scenario) or is_left_out(check["id"]))]
    assert [(scenario, check["id"]) for scenario, check in ours if check["status"] in ("FAILURE", "WARNING")] == []
    passed = {scenario for scenario, check in ours if check["status"] == "SUCCESS"}
    assert passed == {scenario for scenario, _ in ours}
    assert passed
