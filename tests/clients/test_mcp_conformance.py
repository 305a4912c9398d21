"""The MCP conformance suite. `docs/reference/mcp.md` says what must pass, and names what is left out."""

import fcntl
import fnmatch
import json
import re
import subprocess

import pytest
from django.core.handlers.wsgi import WSGIHandler

from exulu_platform.serving.threads import OnThreads
from tests.support.environment import CHECKOUT, find_program
from tests.support.node import FOLDER
from tests.support.serving import serving
from tools_app import File, ToolError, asgi

CLAIMS, _, LEFT_OUT = (
    (CHECKOUT / "docs/reference/mcp.md").read_text().partition("These scenarios pass:")[2].partition("|")
)


@pytest.fixture(scope="module")
def node_22(any_database, node):
    version = subprocess.run([node.program, "--version"], capture_output=True, text=True, check=True).stdout
    if int(version[1:].partition(".")[0]) >= 22:
        return node.program
    prefix = FOLDER / "node_modules" / ".node-22"
    with (FOLDER / "package-lock.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "bin/node").exists():
            create = [find_program("micromamba", package="nodejs (22 or later)"), "create", "--quiet", "--yes"]
            where = ["--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
            subprocess.run([*create, *where, "nodejs=22"], timeout=300, check=True)
    return prefix / "bin/node"


@pytest.fixture
def address(served, api, offer):
    """An agent with the tools that the suite asks for, behind a wrapper that adds the token which it can't send."""

    def fail():
        raise ToolError("This tool always fails.")

    async def with_token(scope, receive, send):
        headers = [*scope["headers"], (b"authorization", api.headers["Authorization"].encode())]
        await application({**scope, "headers": headers}, receive, send)

    offer(lambda: "Some text.", id="test_simple_text")
    offer(lambda: "Some text.", id="test_logging_tool")
    offer(lambda: "Some text.", id="test_streaming_elicitation", needs_approval=True)
    offer(lambda: (step for step in "abc"), id="test_tool_with_progress")
    offer(lambda: File((CHECKOUT / "docs/images/call.png").read_bytes(), name="call.png"), id="test_image_content")
    offer(lambda: File(b"RIFF\0\0\0\0WAVE", name="silence.wav"), id="test_audio_content")
    offer(fail, id="test_error_handling")
    application = asgi.wrap(django := OnThreads(WSGIHandler(), threads=16))
    with django.executor, serving(with_token) as url:
        yield f"{url}/mcp/support"


def is_left_out(name):
    return any(fnmatch.fnmatch(name, pattern) for pattern in re.findall(r"`([\w*-]+)`", LEFT_OUT))


def test_all_but_the_scenarios_named_in_the_docs_pass(node_22, address, tmp_path):
    for revision in "2025-11-25", "2026-07-28":
        options = ["--url", address, "--suite", "all", "--spec-version", revision, "--output-dir", tmp_path]
        # It exits with 1 for the scenarios that are left out.
        subprocess.run(
            [node_22, FOLDER / "node_modules/.bin/conformance", "server", *options], timeout=300, check=False
        )

    checks = [
        (re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", report.parent.name)[1], check)
        for report in tmp_path.glob("*/checks.json")
        for check in json.loads(report.read_text())
    ]
    ours = [(scenario, check) for scenario, check in checks if not (is_left_out(scenario) or is_left_out(check["id"]))]

    assert [(scenario, check) for scenario, check in ours if check["status"] in ("FAILURE", "WARNING")] == []
    passed = {scenario for scenario, check in ours if check["status"] == "SUCCESS"}
    assert passed == set(re.findall(r"`([\w-]+)`", CLAIMS))
