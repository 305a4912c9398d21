import importlib

import pytest
from django.contrib.auth.models import Group
from django.utils.html import strip_tags

from tools_app.models import Agent, AgentTool, ApplicationGrant, Change, Suspension, Variable
from tools_app.setup.history import sentences

SECRET = "hush-hush-hush"


def revert_url(record):
    return f"/admin/tools_app/{record.instance_type._meta.model_name}/history/{record.pk}/revert/"


def words(reply):
    return " ".join(strip_tags(reply.text).replace("&rarr;", ">").split())


def change(row, **values):
    for name, value in values.items():
        setattr(row, name, value)
    row.save()


def test_differences_are_by_setting_with_variables_and_groups_by_name(root, row, support, finance, variable):
    change(row, config={"limit": 3}, variables={"key": variable("index_key", SECRET).pk}, reviewer_group=finance)
    support.groups.add(finance)

    shown = words(root.get(f"/admin/tools_app/agenttool/{row.pk}/history/"))

    assert "Setting limit: the default > 3" in shown
    assert "Setting key: the default > the variable index_key" in shown
    assert "Reviewer group: none > finance" in shown
    assert "Groups: none > finance" in words(root.get("/admin/tools_app/agent/history/"))
    assert root.get("/admin/tools_app/agenttool/x/history/").status_code == 404


def test_a_revert_is_recorded_and_says_what_is_gone(root, support, finance):
    gone = Group.objects.create(name="gone")
    support.groups.add(finance, gone)
    url = revert_url(support.history.latest())
    change(support, name="Renamed")
    support.groups.clear()
    gone.delete()

    assert "1 of its groups" in root.get(url).text
    root.submit(url)

    assert (Agent.objects.get().name, list(support.groups.all())) == ("Customer support", [finance])
    latest = support.history.latest()
    assert (latest.change.username, latest.change.door, latest.change.kind) == ("root", "admin", "reverted")


def test_a_revert_over_a_colleagues_newer_save_is_shown_again(root, row):
    change(row, config={"limit": 3})
    page = root.get(revert_url(row.history.earliest()))
    change(row, config={"limit": 4})

    assert "Somebody changed this" in root.submit(page).text
    assert AgentTool.objects.get().config == {"limit": 4}


def test_reverting_settings_needs_use_variable_and_a_switch_does_not(staff, row):
    sam, first = staff("change_agenttool"), revert_url(row.history.earliest())
    change(row, enabled=False)
    sam.submit(first)
    assert AgentTool.objects.get().enabled

    change(row, config={"prefix": "elsewhere"})
    version = staff("change_agenttool", "use_variable", name="una").get(first).context["version"]
    assert "given a variable" in sam.post(first, {"version": version}).text
    assert AgentTool.objects.get().config == {"prefix": "elsewhere"}


def test_a_deleted_agent_comes_back_with_the_tools_that_went_with_it(root, support, row, finance):
    support.groups.add(finance)
    change(row, config={"limit": 3})
    AgentTool.objects.create(agent=support, tool_id="dropped").delete()
    root.post("/admin/tools_app/agent/support/delete/", {"post": "yes"})
    assert "Restore it first" in root.get(revert_url(row.history.latest())).text

    root.submit(root.get("/admin/tools_app/agent/history/?deleted").context["entries"][0].revert_url)

    assert list(Agent.objects.get().groups.all()) == [finance]
    assert list(AgentTool.objects.values_list("tool_id", "config")) == [("search", {"limit": 3})]


def test_a_deleted_agent_tool_is_restored_over_its_successor(root, support, row):
    AgentTool.objects.all().delete()
    AgentTool.objects.create(agent=support, tool_id="search")

    root.submit(revert_url(row.history.latest()))

    assert AgentTool.objects.get().enabled


@pytest.mark.parametrize(("was_secret", "is_secret"), [(True, True), (False, True), (True, False)])
def test_a_revert_never_brings_back_a_secret(root, variable, was_secret, is_secret):
    key = variable("key", SECRET, secret=was_secret)
    change(key, name="renamed", secret=is_secret, value="the new one")
    page = root.get(revert_url(key.history.earliest()))

    root.submit(page)

    key = Variable.objects.get()
    assert (key.name, key.secret, key.value) == ("key", is_secret, "the new one")
    assert "never holds a secret" in page.text
    assert SECRET not in page.text + root.get("/admin/tools_app/variable/history/").text


@pytest.mark.parametrize(("secret", "value"), [(True, ""), (False, "north")])
def test_a_deleted_variable_comes_back_with_a_plain_value_only(root, variable, secret, value):
    variable("key", "north", secret=secret).delete()

    root.submit(revert_url(Variable.history.latest()))

    assert (Variable.objects.get().secret, Variable.objects.get().value) == (secret, value)


def test_reverting_a_value_in_use_needs_use_variable(root, staff, row, variable):
    region = variable("region", "north", secret=False)
    change(region, value="south")
    change(row, variables={"key": region.pk})
    url = revert_url(region.history.earliest())

    assert "Tools use this variable" in staff("change_variable").get(url).text
    root.submit(url)
    assert Variable.objects.get().value == "north"


def test_a_variable_is_not_restored_under_a_name_that_is_taken(root, variable):
    variable("key", SECRET).delete()
    url = revert_url(Variable.history.latest())
    variable("key", SECRET)

    assert "Another variable is named key" in root.post(url).text


def test_a_lifted_suspension_is_restored(root, search):
    Suspension.objects.create(tool_id="search", reason="Broken").delete()

    reply = root.submit(revert_url(Suspension.history.latest()))

    assert "Broken" in root.get(reply.url, follow=True).text
    assert Suspension.objects.get().pk == "search"


def test_a_secret_erases_the_plain_values_of_a_deleted_namesake(root, variable):
    variable("key", SECRET, secret=False).delete()
    variable("region", "north", secret=False).delete()
    variable("key", SECRET)

    shown = root.get("/admin/tools_app/variable/history/").text

    assert (SECRET in shown, "north" in shown) == (False, True)


def test_deleting_a_group_or_an_application_is_in_the_agents_history(root, support, finance, shop):
    support.groups.add(finance)

    root.post(f"/admin/auth/group/{finance.pk}/delete/", {"post": "yes"})
    root.post(f"/admin/oauth2_provider/application/{shop.pk}/delete/", {"post": "yes"})

    entries = root.get("/admin/tools_app/agent/support/history/").context["entries"]
    assert [(entry.who, entry.what) for entry in entries[:2]] == [
        ("root", "The application Shop was deleted"),
        ("root", "The group finance was deleted"),
    ]
    assert "can&#x27;t be restored" in root.get(revert_url(ApplicationGrant.history.latest())).text


def test_the_newest_change_of_grants_is_undone_under_their_permissions(root, staff, shop):
    root.submit(f"/admin/oauth2_provider/application/{shop.pk}/change/", {"may_approve": False})
    history = root.get(f"/admin/tools_app/applicationgrant/{shop.exulu_grant.pk}/history/")
    undo = history.context["entries"][0].undo_url

    assert "May approve calls: yes > no Current Undo this" in words(history)
    assert staff("change_application").get(undo).status_code == 403
    assert "Can change application" in staff("change_applicationgrant", name="una").get(undo).text
    assert root.get(root.submit(undo).url, follow=True).status_code == 200
    assert ApplicationGrant.objects.get().may_approve


MIGRATION = importlib.import_module("tools_app.migrations.0021_changes")


@pytest.mark.parametrize(
    "reason",
    [
        *MIGRATION.KINDS,
        "Switched 1,234 off",
        "Duplicated from support",
        "The group {a} was deleted was deleted",
        "Accepted tools: 3 new, 1 gone",
    ],
)
def test_a_released_reason_becomes_a_fact_that_reads_the_same(reason):
    kind, values = MIGRATION.as_fact(reason)

    assert sentences.reason(Change(kind=kind, values=values)) == reason
