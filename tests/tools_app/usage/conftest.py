from datetime import timedelta

import pytest
from django.utils import timezone

from tests.tools_app.admin.conftest import root, staff  # noqa: F401 (fixtures)
from tests.tools_app.chat.conftest import billing, chat, model, paid  # noqa: F401 (fixtures)
from tools_app.calls.upkeep import marks, sweep
from tools_app.models import Call

PAGE = "/admin/tools_app/usagetotal/"


def ended(times=1, *, days_ago=1, seconds=1, **fields):
    fields = {"tool_id": "work", "agent_id": "support", "status": "succeeded", **fields}
    end = timezone.now() - timedelta(days=days_ago)
    start = end - timedelta(seconds=seconds)
    for _ in range(times):
        Call.objects.create(created_at=start, started_at=start, finished_at=end, **fields)


@pytest.fixture
def usage(root):  # noqa: F811
    return lambda **query: root.get(PAGE, query).context


@pytest.fixture
def count_all(monkeypatch):
    """Does what the sweeper would have done a minute later."""

    def count_all():
        monkeypatch.setattr(marks, "LAG", timedelta())
        sweep.sweep()

    return count_all
