"""Fixtures for the whole suite. `TEST_DATABASE=postgresql` moves it from SQLite to a throwaway PostgreSQL."""

import gc
import inspect
import signal
import textwrap
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import httpx2
import hypothesis
import pytest
from django.conf import settings
from django.db import connections
from django.test import TransactionTestCase
from playwright.sync_api import expect

from tests.support import selection, template
from tests.support.browser import Chromium
from tests.support.deployment import Deployment
from tests.support.environment import DATABASE
from tests.support.node import node  # noqa: F401 (a fixture)
from tests.support.resetting import Snapshot
from tests.support.servers import Postgres, Redis
from tests.support.waiting import PATIENCE

DEPLOYMENTS = pytest.StashKey[list[Deployment]]()
CHROMIUM = pytest.StashKey[Chromium]()

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


def pytest_configure():
    # SIGTERM unwinds like Ctrl-C, so the fixtures still stop the servers that they started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _lengthen_default_timeouts()


def _lengthen_default_timeouts():
    """httpx2 and Playwright's `expect` give up after five seconds. On a busy machine a server's first reply can take
    longer, because it imports what it needs on first use. A timeout that a test or the product sets itself still holds.
    """
    expect.set_options(timeout=PATIENCE * 1000)
    default = inspect.signature(httpx2.Client).parameters["timeout"].default  # All clients and functions share it.
    default.connect = default.read = default.write = default.pool = PATIENCE


def pytest_collection_finish():
    gc.freeze()  # What has been imported stays, so the garbage collector needn't scan it again.


def pytest_report_header():
    return f"database: {DATABASE}"


@pytest.fixture(scope="session")
def postgres():
    """The server that the session shares. A test that stops one starts its own."""
    with Postgres() as server:
        yield server


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    """Overrides pytest-django's hook. Each xdist worker has its own folder and server, so names need no suffix."""
    if DATABASE == "postgresql":
        settings.DATABASES["default"].update(HOST="127.0.0.1", PORT=request.getfixturevalue("postgres").port)
        connections["default"].close_pool()
    else:
        template.copy_to(Path(settings.DATABASES["default"]["TEST"]["NAME"]))


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Overrides pytest-django's option, so that it takes the copy of the template as it is."""
    return DATABASE == "sqlite"


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Extends pytest-django's fixture, so that a test which commits is cleaned up after by a `Snapshot`."""
    with django_db_blocker.unblock():
        snapshot = Snapshot()

    def restore(test):
        snapshot.restore()

    with mock.patch.object(TransactionTestCase, "_fixture_teardown", restore):
        yield


@pytest.fixture(scope="session")
def migrated(request, tmp_path_factory):
    """The address of a PostgreSQL database that is only ever copied, which is quicker than migrating for each test."""
    url = request.getfixturevalue("postgres").create_database()
    Deployment(tmp_path_factory.mktemp("migrated"), {"DATABASE_URL": url}).manage("migrate")
    return url


@pytest.fixture
def deploy(request, tmp_path_factory):
    """Makes a `Deployment`, with no process started: the embedded default, or PostgreSQL with Redis.

    `tools` is the source of its tool module. `fresh` leaves its database empty. `own_postgres` does too, on a
    server that the test may stop.
    """
    with ExitStack() as stack:

        def deploy(*, tools="", env=None, fresh=False, own_postgres=False):
            folder = tmp_path_factory.mktemp("deployment")
            ours, postgres, redis = {}, None, None
            if DATABASE == "sqlite":
                if not fresh:
                    template.copy_to(folder / "data" / "exulu.sqlite3")
            else:
                postgres = stack.enter_context(Postgres()) if own_postgres else request.getfixturevalue("postgres")
                redis = stack.enter_context(Redis())
                if fresh or own_postgres:
                    url = postgres.create_database()
                else:
                    url = postgres.copy_database(request.getfixturevalue("migrated"))
                ours = {"DATABASE_URL": url, "REDIS_URL": redis.url}
            if tools:
                (folder / "deployed_tools.py").write_text(textwrap.dedent(tools))
                ours["EXULU_TOOL_MODULES"] = "deployed_tools"
            deployment = stack.enter_context(closing(Deployment(folder, ours | (env or {}), postgres, redis)))
            deployments.append(deployment)
            return deployment

        deployments = request.node.stash.setdefault(DEPLOYMENTS, [])
        yield deploy


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        report.sections += [("Deployment logs", deployment.logs) for deployment in item.stash.get(DEPLOYMENTS, [])]
    return report


@pytest.fixture
def console_errors():
    """What the browser has complained of. A test that expects a complaint clears the list."""
    return []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """Browser tests run one after the other, and share a browser. No other test can run beside its event loop."""
    try:
        return (yield)
    finally:
        if CHROMIUM in item.config.stash and not (nextitem and selection.uses_a_browser(nextitem)):
            item.config.stash[CHROMIUM].close()
            del item.config.stash[CHROMIUM]


@pytest.fixture
def page(request, console_errors):
    """A page in the machine's Chromium. The test fails if its console shows an error."""
    if CHROMIUM not in request.config.stash:
        request.config.stash[CHROMIUM] = Chromium()
    browser = request.config.stash[CHROMIUM].browser

    def note(message):
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):
            console_errors.append(f"{message.text} ({message.location['url']})")

    page = browser.new_context().new_page()
    page.context.set_default_timeout(PATIENCE * 1000)
    page.on("console", note)
    page.on("pageerror", lambda error: console_errors.append(str(error)))
    yield page
    for context in browser.contexts:
        context.close()
    assert console_errors == []
