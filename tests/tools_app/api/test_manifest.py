"""The manifest by REST: who may send one, and what it can and can't get at."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from django.contrib.auth.models import Permission, User
from oauth2_provider.models import AccessToken, Application

from tests.support.api import Api, problem
from tests.support.http_api import HttpApi
from tools_app import ConfigParam, ToolContext
from tools_app.models import Agent, AgentTool, ApplicationGrant, Skill
from tools_app.people import application_users, roles, scopes
from tools_app.setup import manifest

STORED = """\
variables:
  key: {value: the-real-secret}
  spare: {value: the-real-secret}
skills:
  greet: {description: Greets., instructions: Say hello.}
applications:
  Shop: {kind: backend, may_delegate: true}
  Chat: {kind: web, redirect_uris: [https://chat.example/back], may_approve: true}
agents:
  shop:
    model: {provider: openai, name: m, api_key: key}
    tools:
      quote: {enabled: true, config: {key: key}}
"""
EVERYTHING = {each.partition(".")[2] for each in roles.ROLES[roles.ADMINISTRATOR]} | {"add_group", "change_user"}
PING = {"openapi": "3.0.3", "paths": {"/ping": {"get": {"operationId": "ping"}}}}


@pytest.fixture
def stored(rows, register, settings, monkeypatch):
    def quote(ctx: ToolContext): ...

    def plain(): ...

    register(quote, config=[ConfigParam("key", type="variable"), ConfigParam("url", required=False)])
    register(plain)
    manifest.apply(STORED)
    settings.EXULU_MANIFEST_ENV = ["SET_ASIDE"]
    monkeypatch.setenv("SET_ASIDE", "a" * 40)


def admin(*, without=()):
    user = User.objects.create_user(f"admin{User.objects.count()}")
    user.user_permissions.set(Permission.objects.filter(codename__in=EVERYTHING - set(without)))
    return Api.of(user, [scopes.CONFIGURE])


def post(api, text, **query):
    return api.request("POST", "/manifest", text, **query)


def test_a_dry_run_says_what_applying_then_does_and_the_history_says_who(stored):
    api, text = admin(), "agents: {shop: {groups: [sales], skills: [greet], tools: {plain: {enabled: true}}}}"
    before = api.get("/manifest")

    tried = post(api, text, dry_run="true").json()
    assert api.get("/manifest").text == before.text == manifest.export()
    done = post(api, text).json()

    assert done == {**tried, "dry_run": False}
    assert "+ agents.shop.tools.plain.enabled: true" in done["changes"]
    records = [model.history.first() for model in (Agent, AgentTool, Skill)]
    assert {(each.history_user.username, each.history_date) for each in records} == {
        ("admin0", records[0].history_date)
    }
    assert before.headers["Content-Type"] == "application/yaml; charset=utf-8"
    assert "the-real-secret" not in before.text


@pytest.mark.parametrize(
    ("needed", "text"),
    [
        ("add_variable", "variables: {new: {value: x}}"),
        ("change_variable", "variables: {spare: {description: x}}"),
        ("use_variable", "variables: {key: {value: the-real-secret}}"),
        ("use_variable", "variables: {new: {from_env: SET_ASIDE, secret: false}}"),
        ("add_skill", "skills: {new: {description: x, instructions: x}}"),
        ("change_skill", "agents: {shop: {skills: [greet]}}"),
        ("add_agent", "agents: {new: {}}"),
        ("change_agent", "agents: {shop: {applications: [Shop]}}"),
        ("add_group", "agents: {shop: {tools: {quote: {groups: [new]}}}}"),
        ("use_variable", "agents: {shop: {model: {base_url: 'https://elsewhere.example'}}}"),
        ("use_variable", "agents: {new: {model: {provider: openai, name: m, api_key: key}}}"),
        ("add_agenttool", "agents: {shop: {tools: {plain: {}}}}"),
        ("change_agenttool", "agents: {shop: {tools: {'quo*': {enabled: false}}}}"),
        ("use_variable", "agents: {shop: {tools: {quote: {config: {url: 'https://elsewhere.example'}}}}}"),
        ("add_application", "applications: {New: {kind: backend}}"),
        ("change_application", "applications: {Shop: {may_delegate: false}}"),
        ("change_applicationgrant", "applications: {Shop: {may_configure: true}}"),
        ("change_applicationgrant", "applications: {Shop: {secret: {from_env: SET_ASIDE}}}"),
        ("change_applicationgrant", "applications: {Chat: {redirect_uris: ['https://elsewhere.example/']}}"),
        ("change_user", "applications: {Shop: {groups: [sales]}}"),
        ("delete_skill", "skills: {}"),
        ("delete_variable", "variables: {key: {}}"),
        ("delete_application", "applications: {}"),
        ("delete_agent", "agents: {}"),
        ("delete_agenttool", "agents: {}"),
        ("use_variable", "agents: {shop: {tools: {}}}"),
    ],
)
def test_each_change_needs_what_it_needs_in_the_admin(stored, needed, text):
    limited, before = admin(without=[needed]), manifest.export()
    prune = needed.startswith("delete") or text.endswith("{tools: {}}}")
    text += "\n# end of manifest"

    for dry_run in (True, False):
        reply = post(limited, text, dry_run=dry_run, prune=prune)
        assert problem(reply) == (403, "forbidden")
        assert reply.json()["detail"].startswith("Line 1, ")
    assert manifest.export() == before
    assert post(admin(), text, prune=prune).json()["changes"]


def test_what_stays_the_same_needs_only_the_permission_to_view(stored):
    auditor = admin(without=[each for each in EVERYTHING if not each.startswith("view")])

    assert post(auditor, auditor.get("/manifest").text, prune=True).json()["changes"] == []


def test_nothing_is_told_of_what_the_user_may_not_view(stored):
    api = admin(without=["view_variable", "change_variable"])

    for reply in (api.get("/manifest"), post(api, "variables: {key: {}}", dry_run=True)):
        assert problem(reply) == (403, "forbidden")
        assert "Can view variable" in reply.json()["detail"]
    assert post(api, "agents: {new: {}}").status_code == 200


@pytest.mark.parametrize("without", [(), ("change_variable",)])
def test_a_dry_run_answers_a_right_guess_at_a_secret_like_a_wrong_one(stored, without):
    api = admin(without=without)

    right, wrong = (
        post(api, f"variables: {{spare: {{value: {it}}}}}", dry_run=True) for it in ("the-real-secret", "x")
    )

    assert right.json() == wrong.json()


@pytest.mark.parametrize(
    "text",
    [
        "variables: {new: {from_env: PRIVATE, secret: false}}",
        "variables: {new: {from_env: NOT_EVEN_SET}}",
        "agents: {shop: {tools: {quote: {config: {url: {from_env: PRIVATE}}}}}}",
        "agents: {shop: {tools: {quote: {config_from_env: {url: PRIVATE}}}}}",
        "sources: {notes: {url: {from_env: PRIVATE}}}",
    ],
)
def test_only_names_that_were_set_aside_are_read_from_the_environment(stored, monkeypatch, text):
    monkeypatch.setenv("PRIVATE", "hush-hush")

    reply = post(admin(), text, dry_run=True)

    assert problem(reply) == (403, "forbidden")
    assert "EXULU_MANIFEST_ENV" in reply.text
    assert "hush-hush" not in reply.text


def test_a_list_that_a_project_wrote_as_one_text_allows_no_part_of_a_name(stored, settings, monkeypatch):
    settings.EXULU_MANIFEST_ENV = "SHOP_SECRET_KEY, SET_ASIDE"
    monkeypatch.setenv("SECRET_KEY", "hush-hush")

    assert problem(post(admin(), "variables: {new: {from_env: SECRET_KEY, secret: false}}")) == (403, "forbidden")
    assert post(admin(), "variables: {new: {from_env: SET_ASIDE}}").status_code == 200


def test_no_file_is_read(stored, tmp_path):
    (file := tmp_path / "api.json").write_text(json.dumps(PING))

    reply = post(admin(), f"sources:\n  api:\n    document: {file}\n    url: https://api.example")

    assert problem(reply) == (422, "invalid_manifest")
    assert reply.json()["detail"].startswith("Line 3, sources.api.document: no file is read here.")


@pytest.mark.parametrize("needed", ["use_variable", "add_source", "change_source"])
def test_a_source_is_not_asked_before_the_permissions_are_checked(transactional_db, stored, needed):
    with HttpApi() as service:
        service.answer = lambda http: http.reply(200, PING)
        source = {"url": service.url, "document": f"{service.url}/api", "auth": {"type": "key", "variable": "key"}}
        text = yaml.safe_dump({"sources": {"api": source}})

        assert problem(post(admin(without=[needed]), text, dry_run=True)) == (403, "forbidden")
        assert service.received == []
        assert "+ sources.api.tools: 1 imported" in post(admin(), text).json()["changes"]


@pytest.mark.parametrize("options", [{"indent": "\t"}, {"separators": (",", ":")}, {"ensure_ascii": False}])
def test_json_is_read_however_it_is_written(stored, options):
    name = "Café 😀 \u2028 \x7f / x"

    post(admin(), json.dumps({"agents": {"new": {"name": name}}}, **options), prune=True)

    assert [agent.name for agent in Agent.objects.all()] == [name]


def test_mistakes_are_problems_and_apply_nothing(stored, settings):
    api = admin()
    settings.EXULU_MAX_BODY_BYTES = 1000

    assert post(api, "agents:\n  new: {}\n  shop: {nam: x}").json()["detail"].startswith("Line 3, agents.shop: unknown")
    assert problem(post(api, "")) == (422, "invalid_manifest")
    assert problem(post(api, "agents: {new: {}}", dryrun="true")) == (400, "malformed")
    assert problem(post(api, "agents: {new: {}}", dry_run="")) == (400, "malformed")
    assert problem(post(api, "agents: {new: {}}" + " " * 1000)) == (413, "too_large")
    assert Agent.objects.count() == 1


def test_an_application_needs_the_grant_and_its_own_users_never_have_the_scope(shop, client):
    asked = "users:delegate config:manage"
    ApplicationGrant.objects.update(may_configure=True)
    own, delegated = (Api.of_application(shop, it, scope=asked) for it in (None, "u1"))
    users = [application_users.user_of(shop, it) for it in ("", "u1")]
    User.objects.update(is_superuser=True)
    client.force_login(User.objects.create_superuser("root"))

    assert post(own, "applications: {Shop: {may_approve: false}}").status_code == 200
    change = ApplicationGrant.history.first().change
    assert (change.user, change.door) == (users[0], "rest")
    assert "is applying this file" in post(own, '{"applications": {}}', prune=True).json()["detail"]
    for api in (delegated, Api.of(users[1], [scopes.CONFIGURE]), Api.of(users[0])):
        assert problem(api.get("/manifest")) == (403, "insufficient_scope")
    assert problem(client.get("/api/v1/manifest")) == (403, "insufficient_scope")
    Application.objects.update(registration_source="dcr", authorization_grant_type="authorization-code")
    assert "config:manage" in AccessToken.objects.filter(application=shop).first().scope
    assert problem(own.get("/manifest")) == (403, "insufficient_scope")


def test_staging_is_promoted_to_an_empty_production_by_several_jobs_at_once(deploy):
    with HttpApi() as service:
        service.answer = lambda http: http.reply(200, PING)
        staging, production = deploy(), deploy(env={"EXULU_MANIFEST_ENV": "API_KEY", "API_KEY": "key-of-production"})
        source = {"url": service.url, "document": f"{service.url}/api", "auth": {"type": "key", "variable": "key"}}
        agent = {"groups": ["sales"], "applications": ["Shop"], "tools": {"api_*": {"enabled": True}}}
        set_up = {
            "variables": {"key": {"value": "key-of-staging"}},
            "sources": {"api": source},
            "applications": {"Shop": {"kind": "backend", "groups": ["sales"]}},
            "agents": {"support": agent},
        }
        staging.apply(yaml.safe_dump(set_up))
        exported = staging.manage("export").stdout
        production.python("from django.contrib.auth.models import User; User.objects.create_superuser('ci')")
        token = production.manage("issue_token", "ci", "--scope", "config:manage").stdout.strip()
        production.serve()
        client = production.client(token)
        text = exported.replace("secret: true", "secret: true\n    from_env: API_KEY")

        with ThreadPoolExecutor() as jobs:
            replies = list(jobs.map(lambda _: client.post("/api/v1/manifest?prune=true", content=text), range(4)))

    assert [reply.status_code for reply in replies] == [200] * 4, replies[0].text
    assert sorted(bool(reply.json()["changes"]) for reply in replies) == [False, False, False, True]
    assert client.get("/api/v1/manifest").text == exported
    assert "api_ping" in exported
    assert service.received[-1].headers["Authorization"] == "Bearer key-of-production"
