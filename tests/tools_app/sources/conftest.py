import json

import pytest
import yaml

from tests.support.mcp_server import McpServer
from tools_app.setup import manifest
from tools_app.sources.mcp import pool


@pytest.fixture(autouse=True)
def no_links_left():
    yield
    pool.current().close_all()


@pytest.fixture
def server():
    with McpServer() as server:
        yield server


@pytest.fixture
def connect(transactional_db, support):
    """Connects a source by a manifest, and switches all its tools on for `support`, with no approval unless told."""

    def connect(url=None, *, name="notes", row=None, **source):
        tools = {f"{name}_*": {"enabled": True, "approval": "never", **(row or {})}}
        sources = {name: {**({"url": url} if url else {}), **source}}
        return manifest.apply(yaml.safe_dump({"sources": sources, "agents": {"support": {"tools": tools}}}))

    return connect


@pytest.fixture
def programs(settings, tmp_path):
    """Writes the operator's list of programs."""

    def programs(**entries):
        (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
        settings.EXULU_MCP_SERVERS = str(file)

    return programs


def error_of(call):
    assert call["status"] == "failed", call
    return call["error"]["code"]
