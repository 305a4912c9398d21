"""`nightly` calls `report` for Ada. A test makes it due by moving its due time."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone
from pydantic import SecretStr

from tests.tools_app.admin.conftest import root, staff  # noqa: F401 (fixtures)
from tools_app.calls.scheduling import scheduler
from tools_app.models import Schedule, ScheduleState
from tools_app.setup import manifest

NIGHTLY = {"agent": "support", "tool": "report", "inputs": {"days": 1}, "user": "ada", "cron": "0 2 * * *"}
LIST = "/admin/tools_app/schedule/"
PAGE = f"{LIST}nightly/change/"


def apply(document, **options):
    return manifest.apply(json.dumps(document), **options)


def save(by=None, **entry):
    apply({"schedules": {"nightly": NIGHTLY | entry}}, by=by)
    return Schedule.objects.get(pk="nightly")


def make_due(ago=timedelta(seconds=1)):
    ScheduleState.objects.exclude(due_at=None).update(due_at=timezone.now() - ago)


def come_due():
    make_due()
    return scheduler.run_if_due("nightly")


@pytest.fixture
def report(transactional_db, offer, ada, jobs):
    @offer
    def report(days: int, title: str = "Sales") -> str:
        return f"{title} of {days} days"

    return report


@pytest.fixture
def nightly(report):
    return save()


@pytest.fixture
def uploads(report, offer):
    """What the tool `upload`, which takes a secret, was given."""
    given = []

    @offer
    def upload(host: str, password: SecretStr) -> str:
        given.append((host, password.get_secret_value()))
        return "done"

    return given
