"""Features that meet. The fixtures are those of each feature's own tests, and `refund` notes in `paid` what it paid."""

import pytest

from tests.tools_app.admin.conftest import root, staff  # noqa: F401 (fixtures)
from tests.tools_app.chat.conftest import chat, model  # noqa: F401 (fixtures)
from tests.tools_app.company.test_erasure import folder  # noqa: F401 (a fixture)
from tests.tools_app.rules.conftest import paid, ravi, refund, reviewers, rule, two_for_large  # noqa: F401 (fixtures)
from tests.tools_app.schedules.conftest import apply, come_due
from tests.tools_app.sources.conftest import connect, no_links_left, server  # noqa: F401 (fixtures)
from tools_app import ToolContext
from tools_app.models import Call

ADMIN = "/admin/tools_app"


def set_up(tool, **settings):
    apply({"agents": {"support": {"tools": {tool: settings}}}})


def scheduled_call():
    """Makes `nightly` due, and gives its call as the REST client wants it."""
    occurrence = come_due()
    assert occurrence.outcome == "called", occurrence.problem
    return {"id": str(occurrence.call_id)}


def last_call():
    return {"id": str(Call.objects.latest("created_at").pk)}


@pytest.fixture
def close(offer, refund):  # noqa: F811
    """`close` makes a refund as its step, and `refund` is hidden from everybody else."""
    set_up("refund", hidden=True)

    @offer(resumable=True)
    def close(amount: int, ctx: ToolContext):
        return ctx.step("refund", {"amount": amount}).result

    return close
