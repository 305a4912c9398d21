import json

import pytest

from tools_app import exulu, testing
from tools_app.models import Agent, Skill

pytestmark = pytest.mark.usefixtures("rows")


@pytest.fixture
def request_(service):
    def request_(inputs, **config):
        settings = {"base_url": f"{service.url}/api", "api_key": "sk-service", **config}
        return testing.submit(exulu.tools["http_request"], inputs, config=settings)

    return request_


def test_they_are_off_until_switched_on(api, support):
    assert {"http_request", "web_search", "use_skill"} <= set(exulu.tools)
    assert api.execute("use_skill").status_code == 404


def test_a_read_goes_below_the_base_with_the_key(request_, service):
    outcome = request_({"path": "/orders/a b?x=1", "query": {"q": "a&b=c"}})

    [(_, path, headers, _)] = service.requests
    assert (path, headers["Authorization"]) == ("/api/orders/a%20b?x=1&q=a%26b%3Dc", "Bearer sk-service")
    assert json.loads(outcome.result) == {"status": 200, "body": "ok"}


def test_a_write_needs_the_admins_leave_and_the_users_approval(request_, service):
    inputs = {"method": "POST", "path": "orders", "body": {"id": 7}}
    assert "POST is not allowed" in request_(inputs).error["message"]

    waiting = request_(inputs, methods="get, post")
    assert (waiting.status, service.requests) == ("awaiting_approval", [])
    testing.approve(waiting)

    assert [(method, json.loads(body)) for method, _, _, body in service.requests] == [("POST", {"id": 7})]


@pytest.mark.parametrize(
    "path",
    [
        "..",
        "../admin",
        "a/../../admin",
        "%2e%2e/admin",
        "%252e%252e%252fadmin",
        "..;/admin",
        "..\\admin",
        "a\r\nb",
        "{url}/admin",
        "//{host}/admin",
    ],
)
def test_the_path_cannot_leave_the_base(request_, service, path):
    outcome = request_({"path": path.format(url=service.url, host=service.url.removeprefix("http://"))})

    assert ("must stay below" in outcome.error["message"], service.requests) == (True, [])


@pytest.mark.parametrize(
    ("location", "status"),
    [
        ("/api/new", "succeeded"),
        ("/admin", "failed"),
        ("/api-v2", "failed"),
        ("/api/%2e%2e/x", "failed"),
        ("{alias}/api/new", "failed"),
    ],
)
def test_a_redirect_is_followed_only_inside_the_base(request_, service, location, status):
    service.replies["/api/old"] = (
        302,
        {"Location": location.format(alias=service.url.replace("127.0.0.1", "localhost"))},
        "",
    )

    assert request_({"path": "old"}).status == status
    assert len(service.requests) == (2 if status == "succeeded" else 1)


@pytest.mark.parametrize("status", [401, 403, 429, 500, 503])
def test_a_service_that_does_not_serve_us_fails_the_call_with_its_reply(request_, service, status):
    service.replies["/api/orders"] = status, {}, "Not with sk-service."
    service.replies["/api/missing"] = 404, {}, "Not with sk-service."

    failed, answered = request_({"path": "orders"}), request_({"path": "missing"})

    assert (failed.status, answered.status) == ("failed", "succeeded")
    assert failed.error["message"] == answered.result.replace("404", str(status))
    assert "sk-service" not in failed.model_output


def test_time_and_size_are_bounded(request_, service):
    service.replies["/api/large"] = 200, {}, "x" * 1000

    assert json.loads(request_({"path": "large"}, max_bytes=5).result) == {
        "status": 200,
        "body": "xxxxx",
        "truncated": True,
    }
    assert "did not answer" in request_({"path": "silent"}, timeout_seconds=0.05).error["message"]


@pytest.mark.parametrize(
    ("engine", "reply", "query"),
    [
        (
            "searxng",
            {
                "results": [{"url": "https://a.example", "title": "A", "content": "About"}],
                "unresponsive_engines": [["bing", "timeout"]],
            },
            "q=a%26b&format=json",
        ),
        (
            "brave",
            {"web": {"results": [{"url": "https://a.example", "title": "A", "description": "About"}]}},
            "q=a%26b&count=5&text_decorations=false",
        ),
    ],
)
def test_a_search_gives_items(service, engine, reply, query):
    service.replies["/search"] = 200, {}, reply

    outcome = testing.submit(
        exulu.tools["web_search"],
        {"query": "a&b"},
        config={"engine": engine, "base_url": service.url, "api_key": "sk-brave"},
    )

    [(_, path, headers, _)] = service.requests
    assert (path, headers["X-Subscription-Token"]) == (f"/search?{query}", "sk-brave" if engine == "brave" else None)
    assert [(item.id, item.title, item.snippet) for item in outcome.items] == [("https://a.example", "A", "About")]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((403, {}, ""), "search.formats"),
        ((200, {}, "<html>"), "could not be read"),
        ((200, {}, {"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}), "did not answer: bing: CAPTCHA"),
    ],
)
def test_a_search_engines_fault_is_explained(service, reply, message):
    service.replies["/search"] = reply

    outcome = testing.submit(
        exulu.tools["web_search"], {"query": "a"}, config={"engine": "searxng", "base_url": service.url}
    )

    assert message in outcome.error["message"]


def test_an_agent_reads_only_its_own_skills():
    use_skill = exulu.tools["use_skill"]
    assert testing.submit(use_skill).result == "This agent has no skills."
    Skill.objects.create(name="payroll", description="Wages.", instructions="Private.")
    Skill.objects.create(name="returns", description="Goods sent back.", instructions="Ask why.").agents.add(
        Agent.objects.get()
    )

    assert testing.submit(use_skill, {"name": "returns"}).result == "Ask why."
    assert testing.submit(use_skill, {"name": "payroll"}).error["message"].endswith("are:\n- returns: Goods sent back.")
