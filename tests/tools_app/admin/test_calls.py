import uuid
from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from oauth2_provider.models import Application

from tests.support.api import Api
from tools_app import ConfigParam, ToolContext, testing
from tools_app.admin.calls import dashboard
from tools_app.calls import decide, timeline
from tools_app.models import Call, RefusedCall
from tools_app.people import application_users

CALLS, REFUSALS = "/admin/tools_app/call/", "/admin/tools_app/refusedcall/"


@pytest.fixture
def call(ada, register):
    def crash(text: str, ctx: ToolContext):
        yield "halfway there"
        raise RuntimeError(f"the boiler burst at {ctx.config['key']}")

    params = [ConfigParam("key", "A key.", "variable"), ConfigParam("region", "Where.", "string", default="far-north")]
    tool = register(crash, config=params)
    return testing.submit(tool, {"text": "<b>private</b>"}, user=ada, config={"key": "sesame-1234"})


@pytest.fixture
def waiting(ada, register):
    return testing.submit(register(lambda: "paid", id="pay", needs_approval=True), user=ada)


def page_of(call):
    return f"{CALLS}{call.call_id}/change/"


def found(client, url=CALLS, **query):
    return [str(row.pk) for row in client.get(url, query).context["rows"]]


def copy(call, times, **changes):
    fields = Call.objects.values().get(pk=call.call_id) | changes
    Call.objects.bulk_create(Call(**fields | {"id": uuid.uuid4()}) for _ in range(times))


def test_contents_need_their_own_permission(staff, call):
    contents = ["&lt;b&gt;private", "halfway there", "the boiler burst", "far-north"]

    bare = staff("view_call").get(page_of(call)).text
    whole = staff("view_call", "view_call_contents", name="auditor").get(page_of(call)).text

    assert "tool_crashed" in bare
    assert [text for text in contents if text in bare] == []
    assert [text for text in contents if text in whole] == contents
    assert "sesame-1234" not in whole


def test_the_reason_for_a_decision_is_contents_too(staff, root, waiting):
    testing.deny(waiting, reason="too dear")

    bare = staff("view_call").get(page_of(waiting)).text

    assert "Denied by ada" in bare
    assert "too dear" not in bare
    assert "too dear" in root.get(page_of(waiting)).text


def test_staff_without_the_permission_see_neither_list(staff, call):
    sam = staff("view_agent", "view_call_contents")

    assert [sam.get(url).status_code for url in (CALLS, page_of(call), REFUSALS)] == [403, 403, 403]


def test_the_list_does_not_filter_by_contents(staff, call):
    assert found(staff("view_call"), traceback__contains="no such text") == [call.call_id]


def test_a_call_is_found_by_id_user_tool_agent_status_and_day(root, call, waiting):
    Call.objects.filter(pk=call.call_id).update(created_at=datetime(2024, 3, 1, 23, 59, tzinfo=UTC), agent_id="sales")
    queries = [{"q": text} for text in (call.call_id, "crash", "sales", "ada crash")]
    queries += [{"tool_id": "crash"}, {"agent_id": "sales"}, {"status": "failed"}]
    queries += [{"since": "2024-03-01", "until": "2024-03-01"}]

    assert [found(root, **query) for query in queries] == [[call.call_id]] * len(queries)
    assert found(root, q="ada") == [waiting.call_id, call.call_id]
    assert found(root, status="waiting") == [waiting.call_id]
    assert found(root, q="bob") == found(root, q='""') == []


def test_a_call_is_found_by_an_applications_id_for_its_user_and_after_its_user_is_gone(root, ada, call, register):
    customer = application_users.user_of(Application.objects.create(name="Shop"), "customer 7")
    copy(call, 1, user_id=customer.pk, username=customer.username, external_user_id="customer 7")
    theirs = [str(Call.objects.get(user=customer).pk)]
    assert found(root, q='"customer 7"') == theirs

    ada.delete()
    customer.delete()

    assert (found(root, q="ada"), found(root, q='"customer 7"')) == ([call.call_id], theirs)


@pytest.mark.parametrize("query", [{"since": "soon"}, {"until": "9999-12-31"}, {"q": "a\0"}, {"status": "odd"}])
def test_a_bad_search_says_so_at_its_field(root, call, query):
    assert list(root.get(CALLS, query).context["search"].errors) == list(query)


def test_pages_miss_no_call_even_of_those_made_at_one_moment(root, call):
    copy(call, 70)

    first = root.get(CALLS).context
    rest = found(root, before=first["older"])

    assert (len(first["rows"]), len(rest)) == (50, 21)
    assert len({str(row.pk) for row in first["rows"]} | set(rest)) == 71
    assert len(found(root, before="nonsense")) == 50


def test_a_huge_value_is_cut(root, ada, register):
    def echo(text: str):
        yield from [text] * 3

    reply = root.get(page_of(testing.submit(register(echo), {"text": "x" * 500_000}, user=ada)))

    assert "This is the start of a longer value" in reply.text
    assert len(reply.content) < 100_000


def test_a_page_links_the_calls_parent_and_children(root, call):
    copy(call, 1, parent_id=call.call_id)
    child = f"{CALLS}{Call.objects.get(parent=call.call_id).pk}/change/"

    assert child in root.get(page_of(call)).text
    assert page_of(call) in root.get(child).text


def test_a_step_that_waits_is_counted_once_and_not_with_its_parent(root, ada, register):
    register(lambda: "Paid.", id="pay", needs_approval=True)

    def close(ctx: ToolContext):
        return ctx.step("pay").result

    [step] = testing.steps(testing.submit(register(close, resumable=True), user=ada))

    assert found(root, status="waiting") == [step.call_id]
    assert len(found(root, status="awaiting_approval")) == 2
    assert dashboard.context(User.objects.get(is_superuser=True))["waiting"]["count"] == "1"


def test_cancelling_needs_its_permission_and_a_call_that_has_not_ended(staff, waiting, call):
    viewer, operator = staff("view_call"), staff("view_call", "cancel_call", name="olga")
    url = f"{CALLS}{waiting.call_id}/cancel/"

    assert "Cancel the call" not in viewer.get(page_of(waiting)).text
    assert (viewer.post(url).status_code, operator.get(url).status_code) == (403, 405)
    assert "The call is cancelled" in operator.post(url, {"reason": "Stale."}, follow=True).text
    assert timeline.in_words(Call.objects.get(pk=waiting.call_id).timeline)[-1][1:] == [
        "cancelled",
        "Cancelled by olga. Stale.",
    ]
    assert "its status is failed" in operator.post(f"{CALLS}{call.call_id}/cancel/", follow=True).text


def test_not_even_a_superuser_writes_a_call(root, call):
    paths = ["add/", f"{call.call_id}/change/", f"{call.call_id}/delete/"]

    assert [root.post(CALLS + path, {"post": "yes"}).status_code for path in paths] == [403, 403, 403]


def test_a_refusal_is_found_and_its_reason_is_contents_if_it_may_quote_inputs(api, offer, staff, root):
    api.execute(offer(lambda: "never", id="idle", row={"enabled": False}))
    refusal = [str(RefusedCall.objects.get().pk)]
    viewer = staff("view_refusedcall")

    assert [found(root, REFUSALS, q=text) for text in ("ada", "idle", "not_found", "bob")] == [*[refusal] * 3, []]
    assert "switched off" in root.get(REFUSALS).text
    assert "switched off" in viewer.get(REFUSALS).text
    RefusedCall.objects.update(code="invalid_inputs", reason="private")
    assert "private" not in viewer.get(REFUSALS).text
    assert "needs the permission" in viewer.get(REFUSALS).text
    assert viewer.get(f"{REFUSALS}{refusal[0]}/change/").status_code == 404


def test_no_page_makes_more_queries_for_more_rows(root, call):
    def counts():
        urls = ["/admin/", CALLS, f"{CALLS}?q=ada", page_of(call), REFUSALS]
        for url in urls:
            with CaptureQueriesContext(connection) as queries:
                assert root.get(url).status_code == 200
            yield len(queries)

    list(counts())  # Fills Django's caches.
    few = list(counts())
    copy(call, 60, parent_id=call.call_id)
    copy(call, 20, status="awaiting_approval", finished_at=None, due_at=datetime.now(UTC))
    RefusedCall.objects.bulk_create(RefusedCall(username=f"user{number}") for number in range(60))

    assert list(counts()) == few
    assert max(few) <= 22  # The front page makes the most, with one or two for each of its parts.


def test_a_call_is_found_by_the_names_that_the_admin_shows(root, ada, call, register):
    tool = register(lambda: "9", id="price_lookup", name="Price lookup")
    priced = testing.submit(tool, user=ada).call_id

    assert [found(root, q=text) for text in ("Price lookup", "price", "ADA Price")] == [[priced]] * 3


def test_a_waiting_call_links_to_its_approval_for_whoever_may_decide(root, ada, waiting):
    link = f'href="/approvals/{waiting.call_id}"'
    assert link not in root.get(page_of(waiting)).text

    Call.objects.update(user=type(ada).objects.get(username="root"))

    assert link in root.get(page_of(waiting)).text
    assert 'href="/approvals"' in root.get("/admin/").text


def test_a_call_is_found_by_status_name_email_error_code_and_the_start_of_its_id(root, ada, call, waiting):
    type(ada).objects.filter(pk=ada.pk).update(first_name="Émilie Ada", last_name="Lovelace")
    words = ["ada failed", "lovelace Failed", "émilie crash", '"Ada Lovelace" crash', "ADA@example.com failed"]
    words += ["tool_crashed", call.call_id[:6], call.call_id[:13].upper()]

    assert [found(root, q=text) for text in words] == [[call.call_id]] * len(words)
    assert found(root, q="ada waiting") == found(root, q="awaiting approval") == [waiting.call_id]
    assert found(root, q="ada denied") == found(root, q="love") == found(root, q='" "') == []


def test_a_crashed_calls_page_gives_the_cause_first(root, call):
    reply = root.get(page_of(call))

    assert reply.context["cause"] == "RuntimeError: the boiler burst at ***"
    assert reply.text.index("the boiler burst") < reply.text.index("An administrator can see why")


def test_times_are_in_the_installations_zone_and_name_it(root, call, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    Call.objects.update(created_at=datetime(2024, 3, 1, 23, 59, tzinfo=UTC))

    assert all("2 Mar 2024, 08:59:00 JST" in root.get(url).text for url in (CALLS, page_of(call)))
    assert found(root, since="2024-03-02", until="2024-03-02") == [call.call_id]


def test_days_in_the_wrong_order_are_named_and_offer_no_export(root):
    page = root.get(CALLS, {"since": "2027-01-31", "until": "2027-01-01"}).text
    assert ("“To” is earlier than “From”." in page, "Export as CSV" in page) == (True, False)


def test_a_search_for_calls_carries_over_to_the_refusals(api, offer, root):
    tool = offer(lambda: "4", id="add_numbers", row={"quota_calls": 1, "quota_per": "day", "alias": "plus"})
    call = api.call(tool)
    api.execute(tool)
    refusal = [str(RefusedCall.objects.get().pk)]

    assert [found(root, REFUSALS, q=text) for text in ("ada add failed", "ada quota", "plus")] == [refusal] * 3
    assert found(root, REFUSALS, q="bob failed") == found(root, REFUSALS, q="ada quo") == []
    assert found(root, q="ada plus") == [call["id"]]


def test_a_call_is_found_by_a_word_of_its_error_code(root, call, waiting):
    assert found(root, q="ada crashed") == [call.call_id]


def test_a_call_is_found_by_each_of_its_approvers(root, ada, bob, rita, finance, register, call):
    bob.groups.add(finance)
    tool = register(lambda: "paid", id="pay")
    testing.add_rule(tool, then="review", approvals=2, reviewer_group="finance")
    held = testing.submit(tool, user=ada).call_id
    assert found(root, q="rita") == []

    decide.approve(Call.objects.get(pk=held), by=rita)
    assert found(root, q="rita") == [held]
    decide.deny(Call.objects.get(pk=held), by=bob)

    assert [found(root, q=text) for text in ("Rita", "rita@example.com", "bob denied")] == [[held]] * 3
    bob.delete()
    assert found(root, q="bob") == [held]


def test_a_delegated_users_refusal_shows_the_applications_id_for_them(transactional_db, shop, root):
    Api.of_application(shop, "customer-7").execute("absent")

    assert ">customer-7<" in root.get(REFUSALS).text
    assert len(found(root, REFUSALS, q="customer-7")) == 1


def test_a_parents_record_offers_its_step_to_the_reviewer_and_not_to_the_asker(api, ada, offer, staff, finance):
    offer(lambda: "Paid.", id="pay", row={"approval": "reviewer", "reviewer_group": finance})

    def close(ctx: ToolContext):
        return ctx.step("pay").result

    asker, reviewer = staff("view_call", name="asker"), staff("view_call", name="reviewer")
    finance.user_set.set(User.objects.filter(is_staff=True))
    parent = api.of(User.objects.get(username="asker")).call(offer(close, resumable=True))
    page = f"{CALLS}{parent['id']}/change/"

    assert "Approve or deny" not in asker.get(page).text
    assert f'href="/approvals/{Call.objects.get(step=1).pk}">Approve or deny' in reviewer.get(page).text


def test_the_page_that_erases_a_person_says_what_stays(root, ada):
    assert "Backups, logs and earlier exports" in root.get(f"{CALLS}erase/{ada.pk}/").text
