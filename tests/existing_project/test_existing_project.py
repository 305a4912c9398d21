"""docs/guides/existing-project.md, followed to the letter in a fresh project that has the built wheel."""

import json
import re
from contextlib import ExitStack
from types import SimpleNamespace

import httpx2
import pytest
from cryptography.fernet import Fernet

from tests.existing_project.project import OPTIONAL, REQUIRED, Project, install_wheel
from tests.support.deployment import wait_until_final
from tests.support.environment import DATABASE
from tests.support.provider import Provider
from tests.support.servers import Redis
from tests.support.sign_on import Issuer

pytestmark = pytest.mark.skipif(DATABASE != "sqlite", reason="The project has its own database, so once is enough.")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`plain` has only what the page requires, and a worker. `full` is a copy with the optional parts too."""
    with ExitStack() as stack:
        redis, provider = stack.enter_context(Redis()), stack.enter_context(Provider())
        packages = install_wheel(tmp_path_factory.mktemp("wheel"))
        env = {
            "PYTHONPATH": str(packages),
            "BROKER_URL": redis.url,
            "PROVIDER": json.dumps(provider.options),
            "EXULU_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
        }
        plain = Project(tmp_path_factory.mktemp("plain"), env)
        plain.create()
        plain.follow(REQUIRED)
        token = plain.manage("shell", "--no-imports", "--command", "import fill")
        full = plain.copy(tmp_path_factory.mktemp("full"))
        full.follow(OPTIONAL)
        processes = web, worker, _ = plain.web(), plain.worker(), full.web()
        for process in processes:
            stack.callback(process.kill, children=True)
            process.start(wait=False)
        for process in processes:
            process.wait_until_ready()
        yield SimpleNamespace(
            plain=plain, full=full, web=web, worker=worker, token=token, provider=provider, packages=packages
        )


@pytest.fixture
def api(site):
    headers = {"Authorization": f"Bearer {site.token}"}
    with httpx2.Client(base_url=f"{site.plain.url}/ai", headers=headers, timeout=90, trust_env=False) as client:
        yield client
    assert "Traceback" not in site.web.log + site.worker.log


@pytest.fixture
def browser(site):
    with httpx2.Client(base_url=site.plain.url, timeout=90, trust_env=False) as client:
        yield client


def execute(api, tool, headers=None, **body):
    return (
        api.post(f"/api/v1/agents/support/tools/{tool}/execute", json=body, headers=headers).raise_for_status().json()
    )


def post(browser, url, **form):
    return browser.post(url, data={**form, "csrfmiddlewaretoken": browser.cookies["csrftoken"]})


def sign_in_at(browser, url):
    """Opens `url`, is sent to the project's login, and comes back."""
    login = browser.get(url, follow_redirects=True).url
    assert login.path == "/admin/login/"
    back = post(browser, login, username="ada@example.com", password="ada's password").headers["Location"]
    return browser.get(back)


def test_a_call_runs_the_wheels_code_as_the_projects_user(site, api):
    assert json.loads(execute(api, "whereabouts")["result"]) == {
        "user": "ada@example.com",
        "pid": site.web.pid,
        "app": str(site.packages / "tools_app/__init__.py"),
        "has_our_project": False,
    }


def test_a_job_runs_on_the_projects_worker(site, api):
    job = execute(api, "whereabouts", background=True)

    ran = json.loads(wait_until_final(api, job["id"])["result"])
    assert (ran["pid"], ran["app"]) == (site.worker.pid, str(site.packages / "tools_app/__init__.py"))
    assert "event: status" in api.get(f"/api/v1/calls/{job['id']}/events").text


def test_a_call_is_approved_on_our_page(api, browser):
    call = execute(api, "refund", inputs={"amount": 20})
    assert "Approve" in sign_in_at(browser, call["action"]["url"]).text

    post(browser, call["action"]["url"], decision="approve")

    call = wait_until_final(api, call["id"])
    assert (call["result"], call["decision"]["by"]) == ("Refunded 20.", "ada@example.com")


def test_a_call_goes_on_after_consent(site, api, browser):
    call = execute(api, "diary")
    assert "Connect your diary account" in sign_in_at(browser, call["action"]["url"]).text

    at_provider = post(browser, call["action"]["url"], decision="connect").headers["Location"]
    callback = httpx2.URL(at_provider).params["redirect_uri"]
    browser.get(callback, params=site.provider.agree(at_provider)).raise_for_status()

    length = len(site.provider.issued[0]["access_token"])
    assert callback == f"{site.plain.url}/ai/oauth/callback"
    assert wait_until_final(api, call["id"])["result"] == f"Read with a token of {length} characters."


def test_an_application_gets_a_token_and_calls_as_its_service_user(api, browser):
    reply = browser.post("/ai/o/token/", data={"grant_type": "client_credentials"}, auth=("shop", "a-secret"))

    call = execute(api, "whereabouts", {"Authorization": f"Bearer {reply.json()['access_token']}"})

    assert re.fullmatch(r"service-shop-\w+@applications\.invalid", json.loads(call["result"])["user"])


def test_the_admins_pages_open(api, browser):
    call = execute(api, "whereabouts")
    index = sign_in_at(browser, "/admin/").text
    linked = set(re.findall(r'href="(/admin/(?:tools_app|oauth2_provider)/[^"?]*)"', index))
    assert {f"/admin/tools_app/{name}/" for name in ("agent", "call", "tool", "variable")} <= linked
    pages = ["agent/support/change/", "agent/history/", "agenttool/1/change/", "call/try/1/", "tool/refund/change/"]
    pages += [f"call/{call['id']}/change/", "call/?q=ada@example.com", "refusedcall/?q=ada", "connection/?q=ada"]
    others = ["/admin/oauth2_provider/application/1/change/", "/admin/oauth2_provider/accesstoken/?q=ada"]
    others += ["/admin/oauth2_provider/application/?q=ada", "/ai/approvals", "/ai/connections"]

    urls = [*linked, *others, *(f"/admin/tools_app/{page}" for page in pages)]

    assert {url: status for url in urls if (status := browser.get(url).status_code) != 200} == {}


def test_what_needs_no_login_is_not_sent_to_one(browser):
    expected = {"api/v1/openapi.json": 200, "api/v1/docs": 200, "api/v1/agents": 401, "api/v1/nothing": 404}
    expected |= {"oauth/callback": 400, "o/applications/register/": 404}

    assert {path: browser.get(f"/ai/{path}").status_code for path in expected} == expected


def test_an_mcp_client_discovers_registers_and_calls(site, browser):
    url, accept = f"{site.full.url}/ai/mcp/support", {"Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "whereabouts", "arguments": {}}}
    client = {
        "redirect_uris": ["http://127.0.0.1/back", "cursor://editor/callback"],
        "grant_types": ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"],
        "token_endpoint_auth_method": "none",
    }

    challenge = browser.post(url, json=message).headers["WWW-Authenticate"]
    resource = browser.get(re.search(r'resource_metadata="(.*?)"', challenge)[1]).json()
    server = browser.get(f"{resource['authorization_servers'][0]}/.well-known/oauth-authorization-server").json()
    registered = browser.post(server["registration_endpoint"], json=client)
    called = browser.post(url, json=message, headers={**accept, "Authorization": f"Bearer {site.token}"})

    assert (resource["resource"], server["token_endpoint"]) == (url, f"{site.full.url}/ai/o/token/")
    assert registered.status_code == 201
    assert "ada@example.com" in called.text


def test_the_optional_headers(site, browser):
    reply = browser.get(f"{site.full.url}/ai/api/v1/agents", headers={"Origin": "https://chat.example.com"})

    assert reply.headers["Access-Control-Allow-Origin"] == "https://chat.example.com"
    assert reply.headers["X-Request-ID"]
    assert "Cross-Origin-Opener-Policy" not in reply.headers


def test_the_checks_pass_and_no_migration_is_missing(site):
    commands = "run('check', fail_level='WARNING'); run('makemigrations', check=True, dry_run=True)"

    printed = site.plain.manage("shell", "-c", f"from django.core.management import call_command as run; {commands}")

    assert "no issues" in printed
    assert "No changes detected" in printed


def test_the_checks_name_all_that_is_missing(site, tmp_path):
    project = Project(tmp_path, site.plain.env)
    project.create()
    project.append("mysite/settings.py", "INSTALLED_APPS += ['tools_app']")
    assert "tools_app needs 'oauth2_provider'. Add it to INSTALLED_APPS." in project.manage("check", fails=True)

    project.append("mysite/settings.py", "INSTALLED_APPS += ['oauth2_provider']")
    project.append("mysite/urls.py", "from django.urls import include")
    project.append("mysite/urls.py", "urlpatterns += [path('o/', include('oauth2_provider.urls'))]")
    named = set(re.findall(r"\(tools_app\.(\w+)\)", project.manage("check", fails=True)))

    assert named == {"E001", "E002", "E003", "E004", "W001", "W002", "W006", "W007", "W031"}


def test_single_sign_on_takes_the_place_of_the_projects_login(site, tmp_path):
    with Issuer() as issuer, ExitStack() as stack:
        project = site.full.copy(tmp_path)
        project.env |= issuer.settings
        (tmp_path / "uvicorn.log").unlink()  # It was copied too, and says that the server is ready.
        stack.callback((web := project.web()).kill, children=True)
        web.start()
        browser = stack.enter_context(httpx2.Client(base_url=project.url, follow_redirects=True, trust_env=False))

        login = browser.get("/ai/account/sign-on")
        start = browser.get(re.search(r'href="([^"]*/sign-on/start[^"]*)"', login.text)[1], follow_redirects=False)
        back = browser.get("/ai/sign-on/callback", params=issuer.agree(start.headers["Location"]))

        assert (login.url.path, back.url.path) == ("/admin/login/", "/ai/account/sign-on")
        assert "id-of-nina" in back.text
        assert project.manage("sign_in_link", "nina@example.com").startswith(f"{project.url}/ai/sign-on/link?")
