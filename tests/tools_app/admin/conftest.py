"""`root` is a superuser's client. `search` has a param of each kind, and gives back what it is configured with."""

import json
from html.parser import HTMLParser
from urllib.parse import urlencode

import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from tools_app import ConfigParam, ExuluTool
from tools_app.models import AgentTool


class Controls(HTMLParser):
    """What a browser would send for a page's controls, and each tool's version and switch."""

    def __init__(self, reply):
        super().__init__()
        assert reply.status_code == 200
        self.values, self.versions, self.switches = {}, {}, {}
        self._select = self._textarea = None
        self.feed(reply.text)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = None if "disabled" in attrs else attrs.get("name")
        if "data-tool" in attrs:
            self.versions[attrs["data-tool"]] = attrs["data-version"]
        elif attrs.get("role") == "switch":
            self.switches[attrs["id"].removeprefix("switch-")] = "checked" in attrs
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and "selected" in attrs:
            self.values[self._select] = attrs["value"]
        elif tag == "textarea":
            self._textarea = name
        elif tag == "input" and name and attrs["type"] == "checkbox":
            self.values[name] = "checked" in attrs
        elif tag == "input" and name and attrs["type"] != "submit":
            self.values[name] = attrs.get("value", "")

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] = data.removeprefix("\n").replace("\n", "\r\n")
            self._textarea = None


def sent(values):
    return {name: "on" if value is True else value for name, value in values.items() if value is not False}


class Staff(Client):
    def controls(self, reply):
        return Controls(reply).values

    def submit(self, page, changes=None):
        """Sends a page's form with changes. `page` is an address, or a reply that was loaded earlier."""
        page = self.get(page) if isinstance(page, str) else page
        return self.post(page.wsgi_request.path, sent(Controls(page).values | (changes or {})))

    def edit_tools(self, edits, *, page=None, fields=None):
        """Does what the script on the page of `support` does. It opens a tool's settings only to change them."""
        page = page or self.get("/admin/tools_app/agent/support/change/")
        shown, packed = Controls(page), {}
        for tool, changes in edits.items():
            values = {}
            if set(changes) - {"enabled"}:
                query = {"agent": "support", "tool": tool}
                values = Controls(self.get("/admin/tools_app/agent/tool-settings/", query)).values
            version = f"{values.get(f'tool-{tool}-version', '')} {shown.versions[tool]}"
            own = {"version": version, "enabled": shown.switches[tool], **changes}
            packed[tool] = urlencode(sent(values | {f"tool-{tool}-{name}": value for name, value in own.items()}))
        return self.submit(page, {"tool_edits": json.dumps(packed), **(fields or {})})


@pytest.fixture
def staff(rows, django_user_model):
    def staff(*permissions, name="sam", **options):
        user = django_user_model.objects.create_user(name, is_staff=True, **options)
        user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
        client = Staff()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return staff


@pytest.fixture
def root(staff):
    return staff(name="root", is_superuser=True)


@pytest.fixture
def search_inputs():
    return None


@pytest.fixture
def search(register, search_inputs):
    return register(
        ExuluTool(
            id="search",
            name="Site search",
            description="Finds <b>pages</b>.",
            category="knowledge",
            needs_approval=False,
            input_schema=search_inputs,
            execute=lambda inputs, ctx: dict(ctx.config),
            config=[
                ConfigParam("limit", "How many <i>pages</i>.", "number", default=10),
                ConfigParam("safe", "Hide rude pages.", "boolean", default=True),
                ConfigParam("prefix", "Put before each query.", "string", default="docs:"),
                ConfigParam("boosts", "Weights by field.", "json", default={"title": 2}),
                ConfigParam("key", "The index's key.", "variable", required=False),
            ],
        )
    )


@pytest.fixture
def row(search, support):
    return AgentTool.objects.create(agent=support, tool_id="search", enabled=True)


@pytest.fixture(params=["agent page", "own page"])
def configure(request, root, row):
    """Changes `row`, by each of the two pages in turn."""

    def configure(changes, *, by=root):
        if request.param == "agent page":
            reply = by.edit_tools({"search": changes})
        else:
            reply = by.submit(f"/admin/tools_app/agenttool/{row.pk}/change/", changes)
        row.refresh_from_db()
        return reply

    return configure
