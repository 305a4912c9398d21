import html
import json

import pytest

from tools_app import ConfigParam, ExuluTool, exulu
from tools_app.models import AgentTool

EDITOR = ("change_agent", "add_agenttool", "change_agenttool", "delete_agenttool")


def entered(name, entry):
    return {f"config-{name}": entry, f"default-{name}": False}


def store(row, **values):
    AgentTool.objects.filter(pk=row.pk).update(**values)


@pytest.mark.parametrize(
    ("name", "entry", "value"),
    [
        ("limit", "0", 0),
        ("limit", "0.7", 0.7),
        ("limit", "3.0", 3.0),
        ("limit", "10", 10),
        ("limit", "9007199254740993", 9007199254740993),
        ("safe", False, False),
        ("prefix", "", ""),
        ("prefix", "\r\n one\r\ntwo \r\n", "\n one\ntwo \n"),
        ("boosts", "null", None),
        ("boosts", '{"b": 1.0,\r\n"a": []}', {"b": 1.0, "a": []}),
    ],
)
def test_a_value_is_stored_with_its_type_and_survives_the_next_save(configure, row, name, entry, value):
    assert configure(entered(name, entry)).status_code == 302
    assert configure({"approval": "user"}).status_code == 302

    assert json.dumps(row.config) == json.dumps({name: value})


@pytest.mark.parametrize(
    ("name", "entry", "message"),
    [
        ("limit", "NaN", "finite number"),
        ("limit", "1e999", "finite number"),
        ("limit", "ten", "Enter a number"),
        ("limit", "", "Enter a number"),
        ("prefix", "a\0b", "Null characters"),
        ("boosts", "{'a': 1}", "not JSON"),
        ("boosts", "[NaN]", "finite number"),
        ("boosts", '"\\u0000"', "NUL"),
        pytest.param("boosts", "[" * 5000, "Nested more", id="deep"),
        ("key", "987654", "valid choice"),
    ],
)
def test_a_bad_value_is_an_error_at_its_field_and_nothing_typed_is_lost(configure, root, row, name, entry, message):
    reply = configure({**entered(name, entry), "description": "My wording"})

    assert message in reply.text.partition(f'config-{name}_error"')[2].rpartition(f'config-{name}_error"')[2][:200]
    assert "My wording" in root.controls(reply).values()
    assert (row.config, row.description) == ({}, "")


def test_the_box_gives_a_param_back_to_its_default(configure, row):
    store(row, config={"limit": 3, "safe": False})

    configure({"default-limit": True})

    assert row.config == {"safe": False}


def test_a_value_typed_beside_a_ticked_box_is_kept(configure, row):
    configure({"config-limit": "4"})

    assert row.config == {"limit": 4}


def test_values_that_were_not_edited_stay_exactly_as_stored(configure, row):
    store(row, config={"retired": [1], "prefix": "a\r\nb\rc"}, variables={"old_key": 77})

    configure(entered("limit", "4"))

    assert row.config == {"retired": [1], "prefix": "a\r\nb\rc", "limit": 4}
    assert row.variables == {"old_key": 77}


def test_a_value_that_no_longer_fits_is_flagged_and_kept_until_replaced(configure, root, row):
    misfits = {"limit": "5", "safe": "no", "key": "text"}
    store(row, config=misfits)
    assert root.get(f"/admin/tools_app/agenttool/{row.pk}/change/").text.count("The stored value, ") == 3

    configure({"approval": "user"})
    assert (row.config, row.approval) == (misfits, "user")

    configure({"config-limit": "5", "config-safe": "false", "default-key": True})
    assert row.config == {"limit": 5, "safe": False}


def test_a_param_added_to_the_code_shows_at_once(root, row, search, register):
    exulu.unregister("search")
    config = [*search.config, ConfigParam("region", default="eu")]
    register(ExuluTool(id="search", description="Finds.", execute=lambda inputs: None, config=config))

    assert root.controls(root.get(f"/admin/tools_app/agenttool/{row.pk}/change/"))["config-region"] == "eu"


def test_a_save_that_changes_nothing_writes_nothing(configure, row, support):
    assert configure({"approval": "default"}).status_code == 302

    assert (row.history.count(), support.history.count()) == (1, 1)


def test_the_history_says_who_changed_what(configure, root, row):
    configure(entered("limit", "4321"))

    latest = row.history.latest()
    assert latest.history_user.username == "root"
    assert "4321" in root.get(f"/admin/tools_app/agenttool/{row.pk}/history/").text


def test_settings_of_a_tool_with_a_variable_need_their_own_permission(configure, staff, row, variable):
    key = variable("index_key", "hush-hush")
    changes = {**entered("prefix", "elsewhere"), "config-key": key.pk, "approval": "user"}

    configure(changes, by=staff(*EDITOR))
    assert (row.config, row.variables, row.approval) == ({}, {}, "user")

    configure(changes, by=staff(*EDITOR, "use_variable", name="trusted"))
    assert (row.config, row.variables) == ({"prefix": "elsewhere"}, {"key": key.pk})


def test_deleting_such_settings_needs_that_permission_too(staff, row):
    store(row, config={"limit": 1})
    sam = staff(*EDITOR)
    bulk = {"action": "delete_selected", "_selected_action": row.pk, "post": "yes"}

    assert sam.post(f"/admin/tools_app/agenttool/{row.pk}/delete/", {"post": "yes"}).status_code == 403
    assert sam.post("/admin/tools_app/agenttool/", bulk).status_code == 403


def test_adding_an_agent_tool_leads_to_its_settings_and_happens_once(root, support, search):
    def add():
        return root.submit("/admin/tools_app/agenttool/add/", {"agent": "support", "tool_id": "search"})

    assert add().url == f"/admin/tools_app/agenttool/{AgentTool.objects.get().pk}/change/"
    assert "already exists" in add().text


def test_a_param_with_choices_takes_no_other_value(root, support):
    def choose(engine):
        return root.edit_tools({"web_search": {"config-engine": engine}})

    assert "Select a valid choice" in choose("gogle").text
    choose("brave")
    assert support.tools.get().config == {"engine": "brave"}

    support.tools.update(config={"engine": "gogle"})
    assert "the stored one is not one of" in root.get("/admin/tools_app/agent/support/change/").text


@pytest.mark.parametrize(
    "options", [{"choices": []}, {"choices": "ab"}, {"choices": [1]}, {"choices": ["a"], "default": "b"}]
)
def test_choices_that_do_not_fit_are_refused_at_start(register, options):
    with pytest.raises(Exception, match="config param 'mode'"):
        register(lambda: None, id="picky", config=[ConfigParam("mode", **options)])


def test_a_tool_is_renamed_and_its_inputs_reworded_on_its_form(root, offer):
    @offer
    def erp_get(number: int): ...

    offer(lambda: "", id="other")
    page = f"/admin/tools_app/agenttool/{AgentTool.objects.get(tool_id='erp_get').pk}/change/"

    root.submit(page, {"alias": "my_account", "described-number": "The customer's own."})

    shown = html.unescape(root.get(page).text).partition("Its definition, as saved")[2]
    assert '"name": "my_account"' in shown
    assert "The customer's own." in shown
    refused = root.edit_tools({"other": {"alias": "mine"}, "erp_get": {"alias": "mine"}})
    assert "mine is also the alias of" in refused.text


def test_a_reviewer_group_with_no_members_gets_a_warning(configure, root, finance, bob):
    configure({"approval": "reviewer", "reviewer_group": finance.pk})
    assert "finance has no active members" in root.get("/admin/").text

    bob.groups.add(finance)
    configure({"description": "Finds."})
    assert "has no active members" not in root.get("/admin/").text
