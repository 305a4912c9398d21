"""Slips on the pages of rules, toolsets, schedules and shaped results."""

import pytest

from tests.tools_app.crossings.conftest import ADMIN
from tests.tools_app.schedules.conftest import apply, save
from tests.tools_app.toolsets.conftest import go_back
from tools_app.calls.scheduling import times
from tools_app.models import AgentTool, Rule, Schedule, Toolset
from tools_app.setup import manifest


@pytest.mark.parametrize(
    ("kind", "field", "typed"),
    [
        (Rule, "reason", "My words."),
        (Toolset, "description", "My words."),
        (Schedule, "cron", "5 4 * * *"),
    ],
)
def test_a_form_whose_row_was_deleted_can_be_sent_again_after_a_restore(ada, refund, rule, root, kind, field, typed):
    rule(then="deny")
    save(tool="refund", inputs={"amount": 1})
    apply({"toolsets": {"basics": {}}})
    rows = f"{ADMIN}/{kind._meta.model_name}"
    key = kind.objects.get().pk
    page = root.get(f"{rows}/{key}/change/")
    root.submit(f"{rows}/{key}/delete/")

    refused = root.submit(page, {field: typed})
    assert (refused.status_code, kind.objects.count()) == (409, 0)
    assert f"{rows}/history/?deleted" in refused.text

    go_back(root, kind.history.first(), "revert")
    root.submit(page, {field: typed})
    assert getattr(kind.objects.get(), field) == typed


def test_saving_warns_of_a_name_to_hide_that_the_result_lacks(api, offer, root, staff):
    api.call(offer(lambda: {"name": "Grace", "ssn": "078-05-1120"}, id="look"))
    page = f"{ADMIN}/agenttool/{AgentTool.objects.get().pk}/change/"

    def saved(by, names):
        return by.get(by.submit(page, {"result_hide": names}).url).text

    assert "The latest result of look has no field named snn." in saved(root, "name, snn")
    assert "has no field" not in saved(root, "ssn")
    assert "has no field" not in saved(staff("change_agenttool", "view_agenttool"), "snn")


@pytest.mark.parametrize(
    ("select", "is_warned"),
    [
        *((each, True) for each in ("product[].name", "products[].nmae", "products[].{name: nmae}", '"products[]"')),
        *((each, False) for each in ("products[].name", "products[0].name", "products[0].stock", "length(products)")),
    ],
)
def test_saving_warns_of_a_selection_that_keeps_nothing(api, offer, root, select, is_warned):
    api.call(offer(lambda: {"products": [{"name": "Kettle", "stock": 0}]}, id="look"))
    page = f"{ADMIN}/agenttool/{AgentTool.objects.get().pk}/change/"

    saved = root.get(root.submit(page, {"result_select": select}).url)

    assert ("keeps nothing" in saved.text) is is_warned


@pytest.mark.parametrize("field", ["quota_calls", "result_max_chars"])
def test_a_thousand_with_a_point_is_not_saved_as_one(refund, root, field):
    page = f"{ADMIN}/agenttool/{AgentTool.objects.get().pk}/change/"

    assert "Write 1000 or 1." in root.submit(page, {field: "1.000"}).text
    assert root.submit(page, {field: "1000"}).status_code == 302


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_manifest_warns_of_a_name_to_hide_that_the_result_lacks(api, offer, staff, django_user_model, dry_run):
    api.call(offer(lambda: {"name": "Grace", "ssn": "078-05-1120"}, id="look"))

    def notes(name, by=None):
        said, text = [], f"agents: {{support: {{tools: {{look: {{result: {{hide: [{name}]}}}}}}}}}}"
        manifest.apply(text, dry_run=dry_run, by=by, say=said.append)
        return said

    assert notes("snn") == ["The latest result of look has no field named snn. A misspelt name removes nothing."]
    assert notes("ssn") == []
    staff("view_agent", "view_agenttool", "change_agenttool", name="sam")
    assert notes("sns", by=django_user_model.objects.get(username="sam")) == []


@pytest.mark.parametrize("typed", ["europe/berlin", "Berlin", "Europe/Berln"])
def test_a_mistyped_time_zone_gets_a_suggestion(typed):
    assert times.problems("0 2 * * *", typed)["time_zone"].endswith("Did you mean Europe/Berlin?")


def test_usage_says_when_nothing_has_the_id_that_was_typed(refund, root):
    def page(**query):
        return root.get(f"{ADMIN}/usagetotal/", query).text

    assert "No tool has the id “Refund” today." in page(tool_id="Refund")
    assert "No agent has the id “suport” today." in page(agent_id="suport")
    assert "has the id" not in page(tool_id="refund", agent_id="support")
