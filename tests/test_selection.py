"""The rules of docs/design/development.md, tried on a file of sample tests."""

import os
import re
import subprocess
import sys

import pytest

from tests.support import selection
from tests.support.environment import CHECKOUT

SAMPLES = """
import pytest

@pytest.fixture
def signed_in(page, db): ...

def test_pure(): ...
def test_rows(db): ...
def test_nul(db): "\\x00"
def test_browser(signed_in): ...
def test_deployed(deploy): ...
def test_own_server(postgres): ...

@pytest.mark.parametrize("page", ["README.md"])
def test_parameter(page): ...

@pytest.mark.database("postgresql")
def test_marked(page): ...

@pytest.mark.skipif(False, reason="It might skip on SQLite.")
def test_conditional(): ...
"""


def selected(folder, path, database, *options):
    file = folder / "tests" / path / "test_samples.py"
    file.parent.mkdir(parents=True)
    file.write_text(SAMPLES)
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.selection", "--collect-only", "-q", *options]
    env = {**os.environ, "PYTHONPATH": str(CHECKOUT), "TEST_DATABASE": database, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED), done.stdout
    return set(re.findall(r"/test_samples.py::test_(\w+)", done.stdout, re.MULTILINE))


@pytest.mark.parametrize(
    ("path", "expected"),
    [("tools_app/calls", {"pure", "rows", "nul", "parameter", "conditional"}), ("tools_app/admin", set())],
)
def test_the_fast_run_is_the_core_without_a_browser_or_a_deployment(tmp_path, path, expected):
    assert selected(tmp_path, path, "sqlite", "--fast") == expected


@pytest.mark.parametrize(("path", "more"), [("tools_app/steps", {"rows", "deployed"}), ("tools_app/chat", set())])
def test_postgresql_gets_only_the_tests_that_are_about_sql(tmp_path, path, more):
    assert selected(tmp_path, path, "postgresql", "--database-tests") == {"nul", "marked", "conditional", *more}


def test_every_pattern_names_some_tests():
    patterns = (*selection.CORE, *selection.ABOUT_SQL)

    assert [pattern for pattern in patterns if not any((CHECKOUT / "tests").glob(pattern))] == []
