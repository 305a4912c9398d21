"""Inputs whose value is the caller's."""

import uuid
from decimal import Decimal
from typing import Annotated

import pytest
from django.contrib.auth.models import User
from django.urls import reverse
from pydantic import Field, SecretStr

from tests.support.api import Api, problem
from tests.tools_app.admin.conftest import root, staff  # noqa: F401 (fixtures)
from tools_app import ExuluTool, ToolContext
from tools_app.audit import erasure
from tools_app.definition.errors import Forbidden
from tools_app.models import Agent, AgentTool, ApplicationUser, Call
from tools_app.setup import manifest

pytestmark = pytest.mark.django_db(transaction=True)

NO_IDENTITY = (403, "no_identity")
BY_ID = {"from_user": {"who": "external_id"}}


@pytest.fixture
def account(offer):
    @offer(row=BY_ID)
    def account(who: str | None = None, note: str = "", pin: SecretStr | None = None, count: int = 1):
        return who

    return account


def take(kind, **more):
    AgentTool.objects.update(from_user={"who": kind}, **more)


def test_each_user_gets_their_own_and_can_neither_see_nor_send_it(shop, account):
    for name in ("42", "李 雷/../?x=1"):
        customer = Api.of_application(shop, name.encode().decode("latin-1"))
        call = customer.call(account)
        assert (call["result"], call["fixed_inputs"]) == (name, ["who"])

    assert "who" not in customer.get("/agents/support/tools").text
    for inputs in ({"who": "42"}, {"WHO": "42"}, {"who": None}):
        assert problem(customer.execute(account, inputs)) == (422, "invalid_inputs")


def test_a_caller_who_has_no_such_value_is_refused(api, ada, shop, account):
    assert problem(api.execute(account)) == NO_IDENTITY
    assert problem(Api.of_application(shop).execute(account)) == NO_IDENTITY
    assert problem(Api.of_application(shop, "null").execute(account)) == NO_IDENTITY
    with pytest.raises(Forbidden, match="has none"):
        account.execute(agent="support", inputs={})

    take("email")
    assert problem(Api.of_application(shop, "42").execute(account)) == NO_IDENTITY
    assert not Call.objects.exists()


def test_an_address_that_two_people_have_is_neithers(api, bob, shop, account):
    take("email")
    customer = Api.of_application(shop, "42")
    customer.get("/agents")
    User.objects.filter(exulu_owner__external_id="42").update(email="ADA@example.com")

    assert api.call(account)["result"] == "ada@example.com"
    assert problem(customer.execute(account)) == NO_IDENTITY

    User.objects.filter(pk=bob.pk).update(email="Ada@example.com")
    assert problem(api.execute(account)) == NO_IDENTITY


UUID = str(uuid.uuid5(uuid.NAMESPACE_DNS, "example.com"))


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (int, "7", ["007", "+7", "7.0", "7e0", "1_0", "-0", "abc", "\u0667"]),
        (int | str, "7", ["07"]),
        (float, "7", ["7.0", str(2**53 + 1)]),
        (Decimal, "7", ["07", "7.00"]),
        (uuid.UUID, UUID, [UUID.upper(), UUID.replace("-", "")]),
        (Annotated[str, Field(max_length=3)], "007", ["0007"]),
    ],
)
def test_an_id_is_never_read_as_another(shop, offer, kind, good, bad):
    def lookup(who):
        return str(who).removesuffix(".0")

    lookup.__annotations__["who"] = kind
    tool = offer(lookup, row=BY_ID)

    assert Api.of_application(shop, good).call(tool)["result"] == good
    for each in bad:
        assert problem(Api.of_application(shop, each.encode().decode("latin-1")).execute(tool)) == NO_IDENTITY, each


def test_two_applications_users_with_one_id_are_never_taken_for_each_other(shop, till, support, account):
    ours, theirs = Api.of_application(shop, "42"), Api.of_application(till, "42")
    support.applications.add(till)
    assert problem(ours.execute(account)) == problem(theirs.execute(account)) == (409, "not_configured")

    support.applications.remove(till)
    sales = Agent.objects.create(id="sales", name="Sales")
    sales.applications.add(till)
    sales.tools.create(tool_id="account", enabled=True, **BY_ID)
    assert problem(theirs.execute(account, agent="sales")) == (409, "not_configured")

    sales.tools.update(fixed={"note": "till"})
    assert ours.call(account)["status"] == theirs.call(account, agent="sales")["status"] == "succeeded"

    support.applications.add(till)
    take("external_id", fixed={})
    AgentTool.objects.update(from_user={"who": "external_id", "note": "application"})
    assert theirs.call(account)["inputs"] == {"who": "42", "note": "Till"}


def test_the_form_warns_of_two_such_applications(till, support, account, admin_client):
    page = f"/admin/tools_app/agenttool/{AgentTool.objects.get().pk}/change/"
    assert "are refused, because" not in admin_client.get(page).text

    support.applications.add(till)

    assert "The users of Shop and Till are refused" in admin_client.get(page).text


def test_it_holds_for_steps_jobs_and_python(api, ada, account, offer, jobs):
    take("username")

    @offer(resumable=True)
    def wrapper(ctx: ToolContext):
        return ctx.step(account).result

    job = api.call(account, background=True, wait=0)
    jobs.run()

    assert api.read(job)["result"] == api.call(wrapper)["result"] == "ada"
    assert account.execute(agent="support", user=ada, inputs={}).result == "ada"


@pytest.mark.parametrize("change", ["value", "kind", "nothing"])
def test_a_waiting_call_runs_only_for_the_value_that_it_was_made_with(api, ada, client, account, change):
    take("email", approval="user")
    call = api.call(account)
    if change == "value":
        User.objects.update(email="new@example.com")
    elif change == "kind":
        take("username")
    client.force_login(User.objects.get())

    assert ("This call is outdated" in client.get(call["action"]["url"]).text) is (change != "nothing")
    ended = api.decide("approve", call).json()
    assert (ended["error"] or {}).get("code") == (None if change == "nothing" else "tool_changed")


def test_erasure_takes_the_value_from_the_record(shop, account):
    Api.of_application(shop, "customer-4711").call(account)

    erasure.erase(erasure.Person.of(ApplicationUser.objects.get(external_id="customer-4711").user))

    assert "customer-4711" not in str(Call.objects.values().get())


def test_the_manifest_round_trips_it_and_refuses_what_is_wrong(account):
    def apply(settings):
        return manifest.apply(f"agents: {{support: {{tools: {{account: {{{settings}}}}}}}}}")

    exported = manifest.export()
    apply("from_user: null")
    assert AgentTool.objects.get().from_user == {}
    manifest.apply(exported)
    assert (AgentTool.objects.get().from_user, manifest.apply(exported)) == ({"who": "external_id"}, [])

    for settings, said in [
        ("from_user: {whom: email}", "no such input.*who"),
        ("from_user: {who: first_name}", "Choose one of external_id"),
        ("from_user: {pin: email}", "It is a secret"),
        ("from_user: {count: email}", "can't hold the caller's email address"),
        ("fixed: {who: a}", "fixed value too"),
        ("editable: [who]", "can't correct 'who'"),
    ]:
        with pytest.raises(manifest.ManifestError, match=said):
            apply(settings)


def test_a_tool_that_has_lost_the_input_does_not_run(api, offer):
    tool = ExuluTool(id="all", description="Lists.", input_schema={"type": "object"}, execute=repr)

    assert problem(api.execute(offer(tool, row={"from_user": {"who": "email"}}))) == (409, "not_configured")


def test_the_try_page_says_who_can_call_it_and_its_curl_line_names_a_user(account, root):  # noqa: F811
    url = reverse("admin:tools_app_agenttool_try", args=[AgentTool.objects.get().pk])

    assert "Only an application's own users" in root.get(url).text
    assert "Exulu-User: $USER_ID" in root.submit(url, {"curl": ""}).context["curl"]
    take("username")
    assert "Exulu-User" not in root.submit(url, {"curl": ""}).text
