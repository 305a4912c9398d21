import io

import pytest
from django.core.management import call_command

from tests.tools_app.admin.test_sources import PAGE
from tests.tools_app.sources.conftest import connect, no_links_left, server  # noqa: F401 (fixtures)
from tests.tools_app.toolsets.conftest import ADMIN, apply, go_back, held
from tools_app.models import Source, SourceTool, ToolsetTool

# ruff: noqa: F811

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def notes(server, connect):
    server.add("save", fields={"folder": {"type": "string"}})
    connect(server.address)
    tools = {"notes_*": {"enabled": True, "fixed": {"folder": "shared"}}}
    apply(toolsets={"basics": {"tools": tools}}, agents={"sales": {"toolsets": ["basics"]}})


def test_a_sync_warns_once_of_a_toolset(server, root):
    server.add("save", fields={"drawer": {"type": "string"}})
    call_command("sync", "notes", stdout=(printed := io.StringIO()))

    assert printed.getvalue().count("would stop working") == 1
    assert "notes_save would stop working on the toolset basics." in printed.getvalue()
    link = f'<a href="{ADMIN}/toolsettool/{ToolsetTool.objects.get().pk}/change/">the toolset basics</a>'
    assert link in root.get(PAGE).text


def test_a_deleted_source_is_switched_off_and_a_new_one_inherits_nothing(server, root):
    record = ToolsetTool.history.first()
    assert "in toolsets that will be turned off: 1" in root.get(f"{ADMIN}/source/notes/delete/").text
    Source.objects.get().delete()
    assert held("notes_save", "enabled") == {"sales": False, "support": False}
    assert held("notes_save", "from_toolset")["sales"] == "basics"

    apply(sources={"notes": {"url": server.address}})
    assert "another source has taken its name" in go_back(root, record, "revert").text
    assert not ToolsetTool.objects.exists()
    assert held("notes_save", "enabled") == {}


def test_a_new_tool_does_not_get_an_alias_as_its_id(server):
    apply(toolsets={"basics": {"tools": {"notes_save": {"alias": "notes_keep"}}}})
    server.add("keep")
    call_command("sync", "notes", "--accept", stdout=io.StringIO())

    apply(agents={"billing": {"toolsets": ["basics"]}})

    assert held("notes_save", "alias")["billing"] == "notes_keep"
    assert SourceTool.objects.get(name="keep").pk.startswith("notes_keep_")
