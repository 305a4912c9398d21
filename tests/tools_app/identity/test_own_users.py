"""An application describes its own users, and gets tokens for them."""

import json
from datetime import timedelta

import pytest
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import Group, Permission, User
from django.utils import timezone
from oauth2_provider.models import AccessToken

from tests.support.api import Api, problem
from tests.support.mcp_request import McpRequest
from tests.support.provider import Provider
from tests.tools_app.files.conftest import contents, shout, upload  # noqa: F401 (fixtures)
from tools_app import UserKey
from tools_app.calls.notifying import mailing
from tools_app.calls.upkeep import retention
from tools_app.models import Agent, AgentTool, ApplicationGrant, Call, Change
from tools_app.people import application_users, tokens

# ruff: noqa: F811

pytestmark = pytest.mark.django_db(transaction=True)

NOT_FOUND = (404, "not_found")


@pytest.fixture
def service(shop, finance):
    service = application_users.user_of(shop)
    service.groups.add(finance)
    return service


@pytest.fixture
def backend(shop, service):
    return Api.of_application(shop)


@pytest.fixture
def sales(shop):
    sales = Agent.objects.create(id="sales", name="Sales")
    sales.applications.add(shop)
    return sales


def put(backend, user="42", **body):
    return backend.request("PUT", f"/users/{user}", json.dumps(body))


def browser_of(backend, agent="support", user="42"):
    reply = backend.post(f"/users/{user}/tokens", agent=agent)
    assert reply.status_code == 201, reply.content
    return Api(reply.json()["access_token"])


def stored(external_id="42"):
    return User.objects.get(exulu_owner__external_id=external_id)


def test_a_description_replaces_the_last_and_is_recorded(backend, service):
    details = {"name": "Zoë", "email": "zoe@example.com", "groups": ["finance"]}
    assert put(backend, **details).json() == put(backend, **details).json() == {"id": "42", **details}
    user = stored()
    assert (user.first_name, user.email, user.groups.get().name) == ("Zoë", "zoe@example.com", "finance")
    change = Change.objects.get(person_key=str(user.pk))
    assert (change.door, change.user, change.differences["groups"]) == ("rest", service, [[], ["finance"]])

    by_hand = Group.objects.create(name="by hand")
    user.groups.add(by_hand)
    put(backend)
    assert (stored().email, stored().groups.get()) == ("", by_hand)

    backend.request("DELETE", "/users/42")
    assert not any(text in str(list(Change.objects.values())) for text in ("Zoë", "zoe@"))


def test_what_is_wrong_or_not_the_applications_to_say_changes_nothing(api, shop, backend):
    Group.objects.create(name="legal")

    assert problem(put(backend, groups=["finance", "legal"])) == (403, "forbidden")
    assert problem(put(backend, email="nobody")) == problem(put(backend, "%00")) == (400, "malformed")
    assert problem(put(backend, is_staff=True)) == (400, "malformed")
    assert problem(put(Api.of_application(shop, "7"))) == (403, "forbidden")
    assert problem(put(api)) == (403, "insufficient_scope")
    assert not User.objects.filter(exulu_owner__external_id="42").exists()


def test_an_id_may_end_like_the_route_for_tokens(backend):
    assert put(backend, "a/tokens").json()["id"] == "a/tokens"
    assert backend.request("DELETE", "/users/a/tokens").json()["found"] is True


@pytest.mark.parametrize("leaving", ["remove", "remove from the group", "clear", "delete"])
def test_a_group_opens_tools_only_while_the_application_is_in_it(backend, service, finance, rita, offer, leaving):
    tool = offer(lambda: "Secret.", id="ledger", row={"groups": [finance.pk]})
    user = browser_of(backend)
    assert problem(user.execute(tool)) == NOT_FOUND
    put(backend, groups=["finance"])
    assert user.call(tool)["result"] == "Secret."

    {
        "remove": lambda: service.groups.remove(finance),
        "remove from the group": lambda: finance.user_set.remove(service),
        "clear": service.groups.clear,
        "delete": service.delete,
    }[leaving]()

    assert problem(user.execute(tool)) == NOT_FOUND
    assert finance.user_set.get() == rita


def test_a_group_gives_no_permission_no_agent_and_no_say_in_reviews(api, backend, shop, finance, rita, offer, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    finance.permissions.add(Permission.objects.get(codename="cancel_call"))
    Agent.objects.create(id="books", name="Books").groups.add(finance)
    put(backend, email="zoe@example.com", groups=["finance"])
    call = api.call(offer(lambda: "Paid.", id="pay", row={"approval": "reviewer", "reviewer_group": finance}))
    user = Api.of_application(shop, "42")

    assert (stored().has_perm("tools_app.cancel_call"), rita.has_perm("tools_app.cancel_call")) == (False, True)
    assert problem(user.get("/agents/books")) == problem(backend.post("/users/42/tokens", agent="books")) == NOT_FOUND
    assert problem(user.decide("approve", call)) == problem(user.decide("cancel", call)) == NOT_FOUND
    assert mailing.reviewers_of(Call.objects.get()) == [rita]


def test_a_token_has_no_more_than_an_hour_or_than_its_issuer_and_makes_no_other(shop, backend, service):
    reader = Api.of_application(shop, scope="tools:read users:delegate")
    issued = reader.post("/users/42/tokens", agent="support").json()
    user = browser_of(backend)

    assert (issued["expires_in"], issued["scope"]) == (3600, "tools:read")
    assert problem(backend.post("/users/42/tokens", agent="support", expires_in=3601)) == (400, "malformed")
    assert problem(user.post("/users/42/tokens", agent="support")) == (403, "insufficient_scope")
    assert problem(user.get("/agents", {"Exulu-User": "7"})) == (403, "insufficient_scope")
    assert Change.objects.filter(subject_model="oauth2_provider.accesstoken", user=service, door="rest").count() == 2


def test_a_token_reaches_nothing_of_another_agent(served, backend, sales, offer, shout, upload):
    pay = offer(lambda: "Paid.", id="pay", needs_approval=True)
    track = offer(lambda: "Found.", id="track", user_key=UserKey("tracker", "Your key"))
    AgentTool.objects.filter(tool_id=track.id).update(agent=sales)
    for tool in pay, shout:
        sales.tools.create(tool_id=tool.id, enabled=True)
    ours, theirs = browser_of(backend), browser_of(backend, "sales")
    theirs.decide("approve", theirs.call(pay, agent="sales", conversation="c"), remember=True)
    call, file = theirs.call(pay, agent="sales"), upload(by=theirs).json()
    [given] = theirs.call(shout, {"text": file["id"]}, agent="sales")["files"]
    assert theirs.request("PUT", "/connections/tracker", '{"key": "their-own-key"}').status_code == 200
    [remembered] = theirs.get("/remembered-approvals").json()["results"]

    assert [each["id"] for each in ours.get("/agents").json()["results"]] == ["support"]
    for path in "/calls", "/files", "/connections", "/remembered-approvals":
        assert (ours.get(path).json()["results"], bool(theirs.get(path).json()["results"])) == ([], True)
    for request in [
        *(f"GET /agents/sales{rest}" for rest in ("", "/tools")),
        *(f"POST /agents/sales/{rest}" for rest in ("chat", "tools/pay/execute")),
        *(f"GET /calls/{call['id']}{rest}" for rest in ("", "/result", "/events")),
        *(f"POST /calls/{call['id']}/{rest}" for rest in ("approve", "deny", "cancel")),
        *(f"{method} /files/{each['id']}" for method in ("GET", "DELETE") for each in (file, given)),
        *(f"{method} /connections/tracker" for method in ("PUT", "DELETE")),
        f"DELETE /remembered-approvals/{remembered['id']}",
    ]:
        assert problem(ours.request(*request.split())) == NOT_FOUND, request
    assert problem(ours.execute(shout, {"text": file["id"]})) == (422, "invalid_inputs")
    assert "result" not in McpRequest.call(served, theirs.token, "2025-11-25", "pay").reply()
    assert McpRequest.call(served, ours.token, "2025-11-25", "pay").call_id()
    assert problem(browser_of(backend, "sales", user="7").get(f"/calls/{call['id']}")) == NOT_FOUND

    mine = ours.call(pay)
    Call.objects.filter(pk=call["id"]).update(parent=mine["id"])  # As when this agent has asked that one.
    assert ours.read(call)["id"] == call["id"]


@pytest.mark.parametrize("ending", ["time", "erasure", "grant", "service user", "deletion"])
def test_a_token_ends(backend, shop, service, ending):
    user = browser_of(backend)
    assert user.get("/calls").status_code == 200

    {
        "time": lambda: AccessToken.objects.update(expires=timezone.now()),
        "erasure": lambda: backend.request("DELETE", "/users/42"),
        "grant": lambda: ApplicationGrant.objects.update(may_delegate=False),
        "service user": lambda: User.objects.filter(pk=service.pk).update(is_active=False),
        "deletion": shop.delete,
    }[ending]()

    assert problem(user.get("/calls")) == (401, "unauthenticated")


def test_expired_tokens_are_swept_even_if_records_are_kept_for_ever(backend, settings, monkeypatch):
    settings.EXULU_RETENTION_DAYS = None
    monkeypatch.setattr(retention, "_resting_until", {})
    old = browser_of(backend)
    AccessToken.objects.filter(user=stored()).update(expires=timezone.now() - timedelta(seconds=1))
    new = browser_of(backend)

    retention.prune()

    assert (tokens.find(old.token), bool(tokens.find(new.token))) == (None, True)


CALL_AND_APPROVE = """async ([url, token]) => {
    const post = async path => {
        const headers = {Authorization: `Bearer ${token}`};
        const reply = await fetch(`${url}/api/v1${path}`, {method: 'POST', headers});
        return reply.json();
    };
    const call = await post('/agents/support/tools/account/execute');
    return [call.status, (await post(`/calls/${call.id}/approve`)).result];
}"""


def test_a_page_on_the_applications_origin_uses_the_token(served, shop, backend, offer, page):
    @offer(needs_approval=True, row={"from_user": {"who": "external_id"}})
    def account(who: str):
        return f"The account of {who}"

    token = browser_of(backend).token
    with Provider() as site:  # Any server with a blank page will do.
        type(shop).objects.update(allowed_origins=site.url)
        page.goto(site.url)

        assert page.evaluate(CALL_AND_APPROVE, [served, token]) == ["awaiting_approval", "The account of 42"]


def test_erasing_a_user_leaves_a_persons_address_on_record_although_the_application_gave_it_to_them(backend):
    boss = User.objects.create_user("boss", email="boss@example.com")
    entry = LogEntry.objects.create(user=boss, action_flag=CHANGE, object_repr="Mailbox of boss@example.com")
    assert put(backend, email="Boss@example.com").status_code == 200

    assert backend.request("DELETE", "/users/42").json()["found"]

    entry.refresh_from_db()
    assert entry.object_repr == "Mailbox of boss@example.com"


def test_a_trailing_slash_makes_no_user_but_reaches_one_whose_id_ends_so(backend, shop):
    assert problem(put(backend, "42/")) == problem(backend.request("DELETE", "/users/42/")) == NOT_FOUND
    assert not User.objects.filter(exulu_owner__external_id="42/").exists()

    Api.of_application(shop, "42/").get("/agents")

    assert put(backend, "42/").json()["id"] == "42/"
