"""Every form that edits something, in Chromium, with every kind of control on it.

A new form needs a line in `FORMS`, and a new kind of control needs an entry in that line.
"""

import json
from typing import Literal

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission, User
from django.core import serializers
from oauth2_provider.models import Application
from pydantic import BaseModel

from tools_app.models import (
    Agent,
    AgentTool,
    ApplicationGrant,
    Change,
    GroupLink,
    Rule,
    Schedule,
    Skill,
    Source,
    Tool,
    Toolset,
    ToolsetTool,
    Variable,
    Webhook,
)
from tools_app.setup import manifest

TOOL = {
    "config-limit": "3",
    "config-safe": False,
    "config-prefix": "one\ntwo",
    "config-key": ["spare"],
    "approval": ["A reviewer approves"],
    "groups": ["finance", "legal"],
    "quota_calls": "9",
    "result_select": "{mine: mine}",
    "result_hide": 'mine, "date of birth"',
    "result_redact": ["Card numbers", "IBANs"],
    "result_max_chars": "700",
    "alias": "mine",
    "hidden": True,
    "described-note": "Mine",
    "fixed-site": "mine",
    "fixed-order": ["new"],
    "from_user-owner": ["Email address"],
    "fixed_inputs": '{\n  "note": ""\n}',
}
# For each page: its model, its row, and an edit of each kind of control. A list holds the labels to choose.
FORMS = {
    "agent": (
        Agent,
        {"pk": "support"},
        {
            "name": "Mine",
            "description": "Mine",
            "open_to_all": False,
            "groups": ["finance", "legal"],
            "applications": ["Shop", "Till"],
            "model_provider": ["anthropic"],
            "model_key": ["spare"],
            "step_limit": "5",
            "toolsets": ["basics"],
            "switch-search": False,
            **{f"tool-search-{name}": value for name, value in TOOL.items()},
        },
    ),
    "agent tool": (AgentTool, {"agent": "support"}, {"enabled": False, **TOOL}),
    "toolset": (
        Toolset,
        {"pk": "basics"},
        {"description": "Mine", "switch-search": False, **{f"tool-search-{name}": it for name, it in TOOL.items()}},
    ),
    "toolset tool": (ToolsetTool, {"tool_id": "search"}, {"enabled": False, **TOOL}),
    "grid": (Tool, None, {"on": ["Site search on Sales"]}),
    "skill": (Skill, {}, {"name": "mine", "instructions": "Mine", "agents": ["Sales (sales)"]}),
    "variable": (Variable, {"name": "spare"}, {"description": "Mine", "secret": False, "new_value": "south"}),
    "source": (
        Source,
        {"pk": "api"},
        {
            "url": "http://127.0.0.1:9/mine",
            "key": ["spare"],
            "key_place": ["In a query parameter"],
            "key_name": "mine",
            "headers": "X-Key: {variable: spare}\nX-User: {from_user: email}",
            "timeout": "5",
            "allowed_origins": "http://127.0.0.1:10",
        },
    ),
    "source with OAuth": (
        Source,
        {"pk": "mail"},
        {"client_id": "mine", "client_secret": ["spare"], "scopes": "mine", "preset": ["google"], "timeout": "5"},
    ),
    "webhook": (
        Webhook,
        {},
        {
            "enabled": False,
            "format": ["Signed JSON (Standard Webhooks)"],
            "secret": ["signing"],
            "events": ["A call has ended"],
            "tools": "mine_*",
        },
    ),
    "rule": (
        Rule,
        {},
        {
            "tools": "search, s*",
            "when": "1 > 0",
            "reviewer_group": ["legal"],
            "approvals": "3",
            "watch": True,
            "total_per": ["a month"],
        },
    ),
    "schedule": (Schedule, {}, {"cron": "5 4 * * *", "paused": True, "input-note": "Mine"}),
    "backend": (
        Application,
        {"name": "Shop"},
        {
            "name": "Mine",
            "may_approve": False,
            "consent_return_url": "https://mine.example/",
            "groups": ["legal"],
            "allowed_origins": "https://mine.example",
        },
    ),
    "web app": (
        Application,
        {"name": "Chat"},
        {
            "name": "Mine",
            "may_approve": True,
            "consent_return_url": "https://mine.example/",
            "redirect_uris": "https://mine.example/back",
        },
    ),
    "user": (
        User,
        {"username": "ada"},
        {"first_name": "Mine", "email": "mine@example.com", "is_active": False, "groups": ["finance", "legal"]},
    ),
    "group": (Group, {"name": "finance"}, {"name": "mine", "from_provider": "mine", "permissions": []}),
}

# Its texts have spaces and line breaks that a form would tidy, and its lists are not in the order of their controls.
SET_UP = r"""
variables:
  key: {value: the-first-secret}
  spare: {value: the-second-secret, description: " Spare "}
  signing: {value: whsec_MTIzNDU2Nzg5MDEyMzQ1Njc4OTAxMjM0}
  slack: {value: "http://127.0.0.1:9/slack"}
sources:
  api:
    document: api.json
    url: http://127.0.0.1:9
    auth: {type: key, variable: key}
    headers: {X-Tenant: "a: b", X-Key: {variable: key}}
  mail:
    document: api.json
    url: http://127.0.0.1:9
    auth:
      type: oauth
      client_id: ours
      client_secret: key
      scopes: [write, read]
      authorization_url: http://127.0.0.1:9/authorize
      token_url: http://127.0.0.1:9/token
skills:
  returns: {description: "Goods\nsent back.", instructions: "\nAsk why.\r\n"}
groups: {legal: {}, finance: {from_provider: money}}
applications:
  Till: {kind: backend}
  Shop: {groups: [finance]}
  Chat: {kind: web, redirect_uris: ["https://chat.example/a", "https://chat.example/b"]}
toolsets:
  basics:
    description: " Shared.\n"
    tools:
      search:
        enabled: true
        fixed: {site: docs, order: old}
        config: {prefix: " a ", key: key}
agents:
  legal: {toolsets: [basics]}
  sales: {name: Sales}
  support:
    description: "Answers.\n"
    groups: [finance]
    skills: [returns]
    model: {provider: openai, name: m, api_key: key}
    tools:
      search:
        description: " Finds. "
        reviewer_group: finance
        groups: [finance]
        fixed: {site: docs, order: old}
        from_user: {owner: username}
        result: {select: " [a,\n b] ", hide: [z, a], redact: [email, card], max_chars: 50}
        quota: {calls: 5, per: month}
        config: {limit: 2.0, safe: true, prefix: " a ", boosts: {b: 1, a: true}, key: key}
rules:
  long:
    tools: [search]
    when: "size(inputs.note) > 5 ||\n  true"
    total: {over: 5.50, per: day, by: inputs.site}
    then: review
    reviewer_group: finance
schedules:
  nightly: {agent: support, tool: search, inputs: {note: " a\nb "}, user: ada, cron: "0 2 * * *"}
webhooks:
  ops: {format: slack, url_variable: slack, events: [call.finished, call.awaiting_approval], tools: [b, a]}
"""

CONTROLS = """() => {
  const found = {};
  for (const it of document.querySelectorAll("#content form[method=post] :is(input, select, textarea):enabled")) {
    const name = it.name || it.id;
    if (!name || ["hidden", "submit", "file"].includes(it.type)) continue; // These show nothing that is stored.
    if (it.closest(".exulu-choice") && it.hidden) continue; // A list stands in for it.
    if (it.closest(".exulu-filters, .selector-filter, .selector-available")) continue;
    let kind = it.type;
    let value = it.value;
    if (it.closest(".selector-chosen")) {
      kind = "picker";
      value = [...it.options].map((option) => option.text).sort();
    } else if (it.options) {
      value = [...it.selectedOptions].map((option) => option.text).sort();
    } else if (it.type === "checkbox" && it.hasAttribute("value")) {
      kind = "checkboxes";
      const label = it.ariaLabel ?? it.labels[0].textContent.trim();
      value = [...(found[name]?.value ?? []), ...(it.checked ? [label] : [])].sort();
    } else if (it.type === "checkbox") {
      value = it.checked;
    }
    const place = it.closest(".exulu-tool") ? "of a tool" : it.closest(".related-widget-wrapper") ? "with buttons" : "";
    found[name] = { kind, place, value };
  }
  return found;
}"""


class Tab:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def open(self):
        self.page.goto(self.url)
        self.unfold()
        return self

    def unfold(self):
        for button in self.page.locator("[data-tool=search] [data-open]").all():
            button.click()
            self.page.wait_for_selector(".exulu-settings")
        self.page.evaluate("document.querySelectorAll('#content details').forEach((it) => (it.open = true))")

    def controls(self):
        return self.page.evaluate(CONTROLS)

    def values(self, names):
        controls = self.controls()
        return {name: controls[name]["value"] for name in names}

    def enter(self, values):
        """By mouse and keyboard, since Chromium restores after Back only what a person has entered."""
        controls = self.controls()
        for name, value in values.items():
            control = self.page.locator(f'#content :is([name="{name}"], [id="{name}"])')
            kind, shown = controls[name]["kind"], controls[name]["value"]
            if kind == "checkbox":
                control.set_checked(value)
            elif kind == "checkboxes":
                for label in set(value) ^ set(shown):
                    control.and_(self.page.get_by_label(label, exact=True)).click()
            elif kind == "picker":
                for label in set(value) ^ set(shown):
                    boxes = self.page.locator(f"#id_{name}_from, #id_{name}_to")
                    boxes.get_by_role("option", name=label, exact=True).dblclick()
            elif kind == "select-multiple":
                for label in set(value) ^ set(shown):
                    control.get_by_role("option", name=label, exact=True).click(modifiers=["ControlOrMeta"])
            elif kind == "select-one":
                control.press("Home")
                for _ in range(control.locator("option").all_inner_texts().index(*value)):
                    control.press("ArrowDown")
            else:
                control.fill(value)

    def save(self):
        with self.page.expect_navigation():
            self.page.locator("#content [type=submit][value=Save]").click()
        assert self.page.locator(".errornote, .errorlist").all_inner_texts() == []


def stored():
    models = {model for model, _, _ in FORMS.values()} | {ApplicationGrant, GroupLink, Change}
    return {model: serializers.serialize("python", model.objects.order_by("pk")) for model in models}


@pytest.fixture
def search_inputs():
    class Inputs(BaseModel):
        site: str
        order: Literal["old", "new"]
        note: str
        owner: str

    return Inputs


@pytest.fixture
def set_up(transactional_db, row, shop, ada, finance, tmp_path):
    (tmp_path / "api.json").write_text(json.dumps({"openapi": "3.0.3", "paths": {"/a": {"get": {"operationId": "a"}}}}))
    manifest.apply(SET_UP, folder=tmp_path)
    ada.groups.add(finance)
    finance.permissions.add(Permission.objects.get(codename="view_call"))


@pytest.mark.parametrize("form", FORMS)
def test_saving_changes_only_what_was_entered_on_that_page(form, set_up, live_server, page, root):
    model, key, edits = FORMS[form]
    url = f"{live_server.url}/admin/{model._meta.app_label}/{model._meta.model_name}/"
    url += "grid/" if key is None else f"{model.objects.get(**key).pk}/change/"
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": live_server.url}])
    mine, stale, theirs = Tab(page, url), Tab(page.context.new_page(), url), Tab(page.context.new_page(), url)

    controls = mine.open().controls()
    kinds = {name: (control["kind"], control["place"]) for name, control in controls.items()}
    assert {kinds[name] for name in edits} == set(kinds.values()), "Every kind of control needs an edit."
    at_first, before = mine.values(edits), stored()
    mine.save()
    assert stored() == before, "It was saved untouched."

    mine.open().enter(edits)
    mine.save()
    assert stale.open().values(edits) == edits

    theirs.open().enter(at_first)
    theirs.save()
    after_theirs = stored()
    stale.save()
    assert stored() == after_theirs, "It was saved from a stale page."

    mine.page.go_back()
    mine.unfold()
    mine.save()
    assert stored() == after_theirs, "It was saved after Back."


def test_every_form_is_covered(root):
    request = root.get("/admin/").wsgi_request
    editable = set()
    for app in admin.site.get_app_list(request):
        for entry in app["models"]:
            pages = admin.site.get_model_admin(entry["model"])
            if entry["perms"].get("change") and set(pages.get_fields(request)) - set(
                pages.get_readonly_fields(request)
            ):
                editable.add(entry["model"])

    editable = {model for model in editable if model._meta.app_label != "axes"}  # Its logs of sign-ins are no set-up.
    assert editable | {Tool, ToolsetTool} == {model for model, _, _ in FORMS.values()}
