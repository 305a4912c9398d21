"""What takes a manifest from one installation to another: applications, `from_env`, sources and pruning."""

import io
import json

import pytest
import yaml
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.db import transaction
from oauth2_provider.models import Application

from tests.support.api import Api
from tests.support.http_api import HttpApi
from tools_app import ConfigParam, ToolContext
from tools_app.models import Agent, AgentTool, Call, Skill, Source, Variable
from tools_app.people import applications, scopes
from tools_app.setup import manifest
from tools_app.setup.history import reverting, versions

pytestmark = pytest.mark.usefixtures("rows", "quote")

END = "\n# end of manifest\n"
PING = {"openapi": "3.0.3", "paths": {"/ping": {"get": {"operationId": "ping"}}}}
APPLICATIONS = """\
applications:
  Shop: {kind: Backend, client_id: shop, secret: {from_env: SECRET}, may_configure: yes, groups: [sales]}
  Chat: {kind: browser, redirect_uris: {from_env: BACK}, allowed_origins: ["HTTPS://Chat.example:443/"]}
  Portal: {kind: web, redirect_uris: [https://portal.example/back]}
agents:
  shop: {applications: [Shop]}
"""
PRODUCTION = """\
variables: {key: {value: k-12345678}, old_key: {value: k-87654321}}
skills: {greet: {description: Greets., instructions: Say hello.}, old: {description: Old., instructions: Old.}}
applications: {Old: {kind: backend}}
agents:
  shop: {skills: [old], applications: [Old], tools: {quote: {config: {key: key}}, use_skill: {enabled: true}}}
  old: {groups: [sales], skills: [greet], tools: {quote: {enabled: true, config: {key: old_key}}}}
"""
STAGING = "variables: {key: {}}\nskills: {greet: {}}\napplications: {}\nagents: {shop: {tools: {'quo*': {}}}}"


@pytest.fixture
def quote(register, monkeypatch):
    kinds = {"key": "variable", "rate": "number", "label": "string", "loud": "boolean", "extra": "json"}
    monkeypatch.setenv("SECRET", "s" * 128)
    monkeypatch.setenv("BACK", "https://chat.example/a, https://chat.example/b\n")

    def quote(
        ctx: ToolContext, code: str = "", count: int = 0, tags: list[str] | None = None, more: dict | None = None
    ): ...

    return register(quote, config=[ConfigParam(name, type=kind, required=False) for name, kind in kinds.items()])


@pytest.fixture
def service(transactional_db):
    with HttpApi() as service:
        service.answer = lambda http: http.reply(200, PING)
        yield service


def applied(text, **options):
    notes = []
    return manifest.apply(text, say=notes.append, **options), notes


def tool_with(text):
    manifest.apply(f"agents: {{shop: {{tools: {{quote: {{{text}}}}}}}}}")
    return AgentTool.objects.get()


def test_applications_are_made_and_exported_without_their_secrets():
    changes, notes = applied(APPLICATIONS)

    chat, _, shop = Application.objects.order_by("name")
    assert chat.redirect_uris.split() == ["https://chat.example/a", "https://chat.example/b"]
    assert chat.allowed_origins == "https://chat.example"
    assert (shop.client_id, scopes.granted_to(shop)[-1]) == ("shop", "config:manage")
    assert applications.service_user(shop).groups.get().name == "sales"
    assert Api.of_application(shop, scope="tools:read").get("/agents").json()["results"][0]["id"] == "shop"
    assert [note.partition(". ")[0] for note in notes] == ["Portal: nobody knows its secret yet"]
    exported = manifest.export()
    assert not any(it in exported + str(changes) for it in ("s" * 128, shop.client_secret))
    assert manifest.apply(APPLICATIONS) == manifest.apply(exported) == []
    Application.objects.all().delete()
    manifest.apply(exported)
    assert manifest.export() == exported


def test_a_new_secret_replaces_the_old_one(monkeypatch):
    manifest.apply(APPLICATIONS)
    monkeypatch.setenv("SECRET", "t" * 40)

    assert manifest.apply(APPLICATIONS) == ["~ applications.Shop.secret: (secret)"]
    assert manifest.apply(APPLICATIONS) == []


def test_applications_that_share_a_name_are_exported_by_client_id():
    web = {"client_type": "public", "authorization_grant_type": "authorization-code"}
    for name in ("Chat", "Chat", ""):
        Application.objects.create(name=name, redirect_uris="https://chat.example/", **web)
    exported = manifest.export()

    assert manifest.apply(exported, prune=True) == []
    Application.objects.all().delete()
    manifest.apply(exported)
    assert manifest.export() == exported


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("New: {}", "needs a `kind`"),
        ("New: {kind: server}", "one of backend, web, browser"),
        ("New: {kind: web}", "at least one address"),
        ("New: {kind: web, redirect_uris: [chat.example]}", "Can't use “chat.example”"),
        ("New: {kind: backend, client_id: shop}", "another application has"),
        ("New: {kind: backend, name: Other}", "list it under its `client_id`"),
        ("new: {kind: backend, client_id: new, name: Shop}", "A backend has this name"),
        ("Shop: {kind: web}", "can't be changed"),
        ("Shop: {client_id: other}", "can't be changed"),
        ("Shop: {secret: hunter2}", "isn't written into a manifest"),
        ("Shop: {consent_return_url: nowhere}", "valid URL"),
        ("Chat: {secret: {from_env: SECRET}}", "has no secret"),
        ("Chat: {allowed_origins: [http://chat.example]}", "needs https"),
        ("Chat: {groups: [sales]}", "only a backend has groups"),
    ],
)
def test_an_application_obeys_the_rules_of_the_admin(text, words):
    manifest.apply(APPLICATIONS)

    with pytest.raises(manifest.ManifestError, match=f"^Line 2, .*{words}"):
        manifest.apply(f"applications:\n  {text}")


def test_settings_of_every_type_and_fixed_inputs_come_from_the_environment(monkeypatch, variable):
    key = variable("catalog", "k-12345678")
    for name, value in {"K": "catalog", "N": "7", "B": "yes", "J": '{"a":\t["no", 1]}', "L": '["x"]'}.items():
        monkeypatch.setenv(name, value)

    row = tool_with(
        "config: {key: {from_env: K}, rate: {from_env: N}, label: {from_env: N}, loud: {from_env: B}, extra: 1}, "
        "config_from_env: {extra: J}, fixed: {code: {from_env: N}, count: {from_env: N}, tags: {from_env: L}}"
    )

    assert row.config == {"rate": 7, "label": "7", "loud": True, "extra": {"a": ["no", 1]}}
    assert (row.variables, row.fixed) == ({"key": key.pk}, {"code": "7", "count": 7, "tags": ["x"]})


def test_where_an_object_is_a_value_from_env_is_a_key_like_any_other():
    row = tool_with("config: {extra: {from_env: SECRET}}, fixed: {more: {from_env: SECRET}}")

    assert row.config["extra"] == row.fixed["more"] == {"from_env": "SECRET"}
    changes, (note,) = applied(manifest.export())
    assert changes == []
    assert "use `config_from_env`" in note


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("config: {label: {from_env: UNSET}}", "UNSET is unset or empty"),
        ("config: {label: {from-env: BACK}}", "or {from_env: NAME}"),
        ("config: {rate: {from_env: BACK}}", "expected a number"),
        ("config: {key: {from_env: SECRET}}", "must name a variable"),
        ("config_from_env: {extra: BACK}", "doesn't hold JSON"),
        ("fixed: {count: {from_env: BACK}}", "count"),
    ],
)
def test_a_value_from_the_environment_is_checked_like_a_written_one(text, words):
    with pytest.raises(manifest.ManifestError, match=f"^Line 1, .*{words}"):
        tool_with(text)


def test_addresses_come_from_the_environment(service, monkeypatch):
    monkeypatch.setenv("URL", service.url)

    manifest.apply(
        "sources: {api: {url: &url {from_env: URL}, document: *url, allowed_origins: [*url]}}\n"
        "agents: {shop: {model: {provider: openai-compatible, name: m, base_url: *url}}}"
    )

    source = Source.objects.get()
    assert {source.url, source.document, source.allowed_origins, Agent.objects.get().model_base_url} == {service.url}


def test_an_export_whose_source_needs_a_key_is_applied_as_far_as_it_can_be(service):
    source = {"url": service.url, "document": service.url, "auth": {"type": "key", "variable": "key"}}
    tools = {"my_api_ping": {"enabled": True}}
    text = yaml.safe_dump(
        {"variables": {"key": {}}, "sources": {"my-api": source}, "agents": {"shop": {"tools": tools}}}
    )

    _, notes = applied(text)

    assert "my-api: To read its tools, give the variable key its value, and apply the file again." in notes
    assert "left out until their source has its tools: my_api_ping" in notes[-1]
    manifest.apply("variables: {key: {value: k-12345678}}")
    manifest.apply(text)
    assert AgentTool.objects.get(enabled=True).tool_id == "my_api_ping"


def test_an_export_says_where_an_uploaded_document_must_be(transactional_db, tmp_path):
    (file := tmp_path / "api.json").write_text(json.dumps(PING))
    manifest.apply("sources: {api: {document: api.json, url: 'https://api.example'}}", folder=tmp_path)
    exported = manifest.export()
    file.unlink()

    assert manifest.apply(exported) == []
    Source.objects.all().delete()
    with pytest.raises(manifest.ManifestError, match=r"api\.json.*An export doesn't hold the document"):
        manifest.apply(exported, folder=tmp_path)


def test_a_dry_run_shows_what_only_production_has_and_pruning_deletes_just_that(tmp_path):
    manifest.apply(PRODUCTION)
    AgentTool.objects.create(agent_id="shop", tool_id="no_longer_in_the_code")
    Application.objects.create(name="Claude", registration_source="dcr", authorization_grant_type="authorization-code")
    Application.objects.create(name="Theirs", client_type="confidential", authorization_grant_type="password")
    (file := tmp_path / "staging.yaml").write_text(STAGING + END, encoding="utf-16")
    before = manifest.export()

    call_command("apply", file, "--prune", "--dry-run", stdout=(out := io.StringIO()))
    assert manifest.apply(STAGING) == []
    assert manifest.export() == before
    changes, notes = applied(STAGING + END, prune=True)

    assert out.getvalue().startswith("\n".join(changes))
    assert changes == [
        "- agents.shop.tools.use_skill",
        "- agents.old",
        "- applications.Old",
        "- skills.old",
        "- variables.old_key",
        '~ agents.shop.applications: ["Old"] -> []',
        '~ agents.shop.skills: ["old"] -> []',
    ]
    assert "The file has no `sources`, so none are pruned." in notes
    assert [row.tool_id for row in AgentTool.objects.all()] == ["no_longer_in_the_code", "quote"]
    assert (Application.objects.count(), Group.objects.filter(name="sales").count()) == (2, 1)


def test_pruning_is_one_change_and_a_pruned_agent_can_be_restored():
    manifest.apply(PRODUCTION)
    old, root = yaml.safe_load(manifest.export())["agents"]["old"], User.objects.create_superuser("root")

    manifest.apply(STAGING + END, prune=True, by=root)

    deletions = [versions.records(it).filter(history_type="-").first() for it in (Variable, Agent, AgentTool, Skill)]
    assert len({each.history_date for each in deletions}) == 1
    with transaction.atomic():
        for deletion in deletions[:2]:
            reverting.carry_out(reverting.revert(deletion, by=root), by=root)
    assert yaml.safe_load(manifest.export())["agents"]["old"] == old


def test_a_pruned_source_takes_its_tools_and_frees_its_key(service):
    empty = manifest.export()
    source = {"url": service.url, "document": service.url, "auth": {"type": "key", "variable": "key"}}
    manifest.apply(yaml.safe_dump({"variables": {"key": {"value": "k-12345678"}}, "sources": {"api": source}}))

    assert manifest.apply(empty, prune=True) == ["- sources.api", "- variables.key"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        (STAGING, "Line 4: the file may have been cut off"),
        ("agents:" + END, "To delete them all, write {}"),
        ("agents: {shop: {tools: }}" + END, "To delete them all, write {}"),
        ("variables: {key: {}}" + END, "old_key can't be deleted, since quote on old uses it"),
        ("skills: {}\nagents: {shop: {skills: [old]}}" + END, "unknown skill 'old'"),
    ],
)
def test_pruning_deletes_nothing_if_the_file_is_in_doubt(text, words):
    manifest.apply(PRODUCTION)
    before = manifest.export()

    with pytest.raises(manifest.ManifestError, match=words):
        manifest.apply(text, prune=True)
    assert manifest.export() == before


def test_waiting_calls_follow_a_new_reviewer_group_and_pruning_tells_of_them(api):
    tools = "{quote: {enabled: true, approval: reviewer, reviewer_group: %s}}"
    text = f"agents: {{support: {{open_to_all: true, tools: {tools}}}}}"
    manifest.apply(text % "finance")
    api.call("quote")

    manifest.apply(text % "legal")

    assert Call.objects.get().reviewer_group.name == "legal"
    for pruning in ("{agents: {}}", "{agents: {support: {tools: {}}}}"):
        assert "it has 1 unfinished call." in applied(pruning, prune=True, dry_run=True)[1][-1]
