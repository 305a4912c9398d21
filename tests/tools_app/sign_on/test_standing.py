"""A call runs only while its user may still come in, however long it has waited."""

import pytest
from django.contrib.auth.models import User

from tests.support.api import Api
from tools_app import Refusal, ToolContext
from tools_app.models import ApplicationGrant, Call
from tools_app.people import applications


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(transactional_db, offer, paid):
    return lambda **options: offer(lambda: paid.append("paid"), id="pay", **options)


def test_a_call_whose_users_sign_on_lapsed_while_it_waited_for_review_is_not_allowed(
    pay, paid, nina, rita, finance, let_pass
):
    call = Api.of(nina).call(pay(needs_approval="reviewer", row={"reviewer_group": finance}))
    let_pass(days=31)

    Api.of(rita).decide("approve", call)

    row = Call.objects.get()
    assert (row.status, row.error_code, paid) == ("failed", "not_allowed", [])
    assert "has not vouched" in row.error_message


def test_a_job_whose_users_sign_on_lapsed_in_the_queue_is_not_allowed(pay, paid, nina, jobs, let_pass):
    Api.of(nina).call(pay(background=True))
    let_pass(days=31)

    jobs.run()

    assert (Call.objects.get().error_code, paid) == ("not_allowed", [])


def test_a_job_runs_if_its_user_has_signed_in_again(pay, paid, nina, browser, jobs, let_pass):
    Api.of(nina).call(pay(background=True))
    let_pass(days=31)
    browser.sign_on()

    jobs.run()

    assert paid == ["paid"]


@pytest.mark.parametrize("what", ["lapsed", "deactivated"])
def test_a_running_tool_makes_no_further_step_for_a_user_who_is_out(pay, paid, offer, nina, let_pass, what):
    payment = pay()

    @offer(resumable=True)
    def pay_twice(ctx: ToolContext):
        ctx.step(payment, {})
        if what == "lapsed":
            let_pass(days=31)
        else:
            User.objects.update(is_active=False)
        ctx.step(payment, {})

    call = Api.of(nina).call(pay_twice)

    assert (call["error"]["code"], paid) == ("step_failed", ["paid"])


@pytest.mark.parametrize("what", ["grant taken back", "service user deactivated"])
def test_a_delegated_users_job_is_not_allowed_once_their_application_is_out(pay, paid, shop, jobs, what):
    Api.of_application(shop, "17").call(pay(background=True))
    if what == "grant taken back":
        ApplicationGrant.objects.update(may_delegate=False)
    else:
        User.objects.filter(pk=applications.service_user(shop).pk).update(is_active=False)

    jobs.run()

    assert (Call.objects.get().error_code, paid) == ("not_allowed", [])


def test_python_code_cannot_call_as_a_user_whose_sign_on_has_lapsed(pay, paid, nina, let_pass):
    tool = pay()
    let_pass(days=31)

    with pytest.raises(Refusal, match="has not vouched"):
        tool.execute(agent="support", user=nina, inputs={})

    assert paid == []


def test_the_check_costs_a_call_no_statement(pay, nina, statements, settings):
    def made():
        statements.clear()
        assert api.call(tool)["status"] == "succeeded"
        return len(statements)

    api, tool = Api.of(nina), pay()
    made()
    with_sign_on = made()
    settings.EXULU_OIDC_ISSUER = ""

    assert with_sign_on == made()
