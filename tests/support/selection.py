"""A pytest plugin that decides which tests are in the quick run, which are repeated on PostgreSQL, and their order.

It goes by a test's fixtures and folder, so most tests need no marker. docs/design/development.md gives the rules.
"""

import inspect
import re
from fnmatch import fnmatch

import pytest

from tests.support.environment import CHECKOUT, DATABASE, DATABASES

EXISTING_PROJECT = CHECKOUT / "tests" / "existing_project"  # Its tests share a Django project of their own.

# These are paths below tests/.
CORE = ("tools_app/definition/*", "tools_app/calls/*", "tools_app/api/*", "tools_app/agents/*")
# What these test depends on how the database runs a statement, takes a lock or keeps a constraint.
ABOUT_SQL = (
    "existing_project/test_existing_project.py",
    "faults/test_conversations.py",
    *("faults/test_mcp_retries.py", "faults/test_races.py", "faults/test_rules.py", "faults/test_streams.py"),
    "release/*test_stored_data.py",
    "tools_app/test_compiled.py",
    *("tools_app/admin/test_addresses.py", "tools_app/admin/test_calls.py", "tools_app/admin/test_colleagues.py"),
    *("tools_app/admin/test_dashboard.py", "tools_app/admin/test_history.py", "tools_app/admin/test_sent_twice.py"),
    *("tools_app/agents/test_availability.py", "tools_app/agents/test_manifest.py"),
    *("tools_app/api/test_execute.py", "tools_app/api/test_manifest.py", "tools_app/api/test_tokens.py"),
    *("tools_app/calls/test_approvals.py", "tools_app/calls/test_direct.py", "tools_app/calls/test_outliving.py"),
    *("tools_app/calls/test_retention.py", "tools_app/calls/test_running.py", "tools_app/calls/test_states.py"),
    *("tools_app/chat/test_conversations.py", "tools_app/chat/test_going_on.py", "tools_app/chat/test_cutting.py"),
    "tools_app/chat/test_asking_again.py",
    "tools_app/company/*",
    *("tools_app/files/test_in_tools.py", "tools_app/files/test_with_steps.py"),
    "tools_app/mcp/test_retries.py",
    "tools_app/metrics/*",
    *("tools_app/oauth/test_processes.py", "tools_app/oauth/test_refresh.py"),
    *("tools_app/rules/test_totals.py", "tools_app/rules/test_reviewers.py", "tools_app/rules/test_trials.py"),
    *("tools_app/rules/test_after.py", "tools_app/toolsets/test_at_once.py", "tools_app/toolsets/test_manifests.py"),
    *("tools_app/sign_on/test_group_links.py", "tools_app/sign_on/test_standing.py"),
    *("tools_app/sources/test_state.py", "tools_app/sources/test_succession.py", "tools_app/sources/test_syncing.py"),
    *("tools_app/schedules/test_running.py", "tools_app/schedules/test_saving.py"),
    "tools_app/steps/*",
    "tools_app/usage/*",
)
# A test that asks which database it is on, or that sends a NUL, which PostgreSQL can't store.
MENTIONS_SQL = re.compile(r"\bDATABASE\b|\\0|\\x00|\\u0000|%00")

BROWSER_OR_NODE = {"page", "node", "npm"}
# These outlive a test, so their tests go to one process, in order.
SHARED_DEPLOYMENT = {"cluster", "shared_platform", "upgraded"}
DEPLOYMENT = {"deploy", "migrated", *SHARED_DEPLOYMENT}
OWN_SERVER = {"postgres", "redis_server"}
DJANGO_DATABASE = {"db", "transactional_db", "live_server"}


def pytest_addoption(parser):
    group = parser.getgroup("exulu")
    group.addoption("--fast", action="store_true", help="Run only the core's tests that need no server or browser.")
    group.addoption("--database-tests", action="store_true", help="Run only tests that depend on the database.")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:  # The markers come first, because `-m` and pytest-xdist read them in this same hook.
        _mark(item)

    yield

    kept, left_out = [], []
    for item in items:
        is_too_slow = config.option.fast and (item.get_closest_marker("slow") or not _is_in(CORE, item))
        is_a_repeat = config.option.database_tests and not _depends_on_the_database(item)
        (left_out if is_too_slow or is_a_repeat else kept).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = sorted(kept, key=_place)


def uses_a_browser(item):
    return "page" in _fixtures(item)


def _place(item):
    """Long tests go first, so that all processes finish together. Browser tests stay together, to share a browser."""
    if uses_a_browser(item) and not _fixtures(item) & SHARED_DEPLOYMENT:
        return 1
    if item.get_closest_marker("slow"):
        return 0
    return 2


def _mark(item):
    shared = {"project"} if item.path.is_relative_to(EXISTING_PROJECT) else _fixtures(item) & SHARED_DEPLOYMENT
    for name in shared:
        item.add_marker(pytest.mark.xdist_group(name))
    if shared or _fixtures(item) & (BROWSER_OR_NODE | DEPLOYMENT | OWN_SERVER):
        item.add_marker(pytest.mark.slow)

    if marker := item.get_closest_marker("database"):
        if not marker.args or not set(marker.args) <= set(DATABASES):
            raise pytest.UsageError(f"{item.nodeid}: the database marker takes one or both of {DATABASES}.")
        if DATABASE not in marker.args:
            item.add_marker(pytest.mark.skip(reason=f"It runs on {marker.args[0]} only."))


def _depends_on_the_database(item):
    if marker := item.get_closest_marker("database"):
        return DATABASE in marker.args
    if item.get_closest_marker("skipif"):  # It may skip on SQLite, and then it would never run at all.
        return True
    if _fixtures(item) & {*BROWSER_OR_NODE, "any_database"}:
        return False
    if not (_uses_djangos_database(item) or _fixtures(item) & DEPLOYMENT or item.path.is_relative_to(EXISTING_PROJECT)):
        return False
    return _is_in(ABOUT_SQL, item) or bool(MENTIONS_SQL.search(inspect.getsource(item.function)))


def _is_in(patterns, item):
    return any(fnmatch(item.path.as_posix(), f"*/tests/{pattern}") for pattern in patterns)


def _uses_djangos_database(item):
    return bool(_fixtures(item) & DJANGO_DATABASE or item.get_closest_marker("django_db"))


def _fixtures(item):
    """The fixtures that a test uses, directly or not. pytest lists its parameters among them, so we take those out."""
    parameters = item.callspec.params if hasattr(item, "callspec") else ()
    return set(item.fixturenames) - set(parameters)
