import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from tests.tools_app.toolsets.conftest import apply, held
from tools_app.models import Agent, ToolsetTool
from tools_app.setup import writer

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("basics")]


def at_once(*saves):
    """Makes each save in a change of its own, and gives what each one raised."""
    start = threading.Barrier(len(saves))

    def run(save):
        start.wait()
        try:
            with writer.change(None) as change:
                save(change)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(saves)) as threads:
        return [each.exception() for each in [threads.submit(run, save) for save in saves]]


def setting(toolset, **values):
    def save(change):
        entry = change.find(ToolsetTool, toolset_id=toolset, tool_id="greet")
        vars(entry).update(values)
        change.save(entry)

    return save


def joining(agent, *toolsets):
    return lambda change: change.save(change.find(Agent, pk=agent), toolsets=toolsets)


def test_an_agent_that_takes_a_toolset_during_an_edit_gets_the_edit():
    for number in range(5):
        apply(agents={f"new{number}": {}})

        assert at_once(setting("basics", description=str(number)), joining(f"new{number}", "basics")) == [None, None]
        assert set(held("greet", "description").values()) == {str(number)}


def test_of_two_saves_that_clash_one_is_refused():
    for number in range(5):
        apply(toolsets={f"more{number}": {}}, agents={"sales": {"toolsets": ["basics"]}})

        raised = at_once(setting(f"more{number}", enabled=True), joining("sales", "basics", f"more{number}"))
        assert {type(each) for each in raised} == {writer.Invalid, type(None)}
