import pytest
from django.apps import apps
from django.contrib.auth.models import Group, User
from oauth2_provider.models import AccessToken, Application, RefreshToken

from tools_app.models import Role, Suspension
from tools_app.people import roles, tokens


@pytest.fixture
def member(staff):
    roles.create()  # Another test may have emptied the database.

    def member(group):
        client = staff()
        User.objects.get(username="sam").groups.add(Group.objects.get(name=group))
        return client

    return member


@pytest.fixture
def pages(row, support, variable, ada):
    """The addresses that only show, and those that change something with what to send them."""
    key, suspension = variable("key", "hush-hush"), Suspension.objects.create(tool_id="search", reason="Broken")
    application = Application.objects.create(name="Shop", client_type="confidential")
    refresh = RefreshToken.objects.create(user=ada, application=application, token="refresh")
    access = tokens.find(tokens.issue(ada))
    tool = "/admin/tools_app/tool/"
    looking = [tool, f"{tool}grid/", f"{tool}search/change/", "/admin/tools_app/suspension/search/history/"]
    changing = {
        f"{tool}grid/": {"was_on": "search support"},
        f"{tool}search/suspend/": {"reason": "Other"},
        f"{tool}search/lift/": {},
        "/admin/tools_app/agent/support/duplicate/": {"id": "copy", "name": "Copy"},
        f"/admin/oauth2_provider/application/{application.pk}/secret/": {},
    }
    for each in (support, row, key, suspension):
        history = f"/admin/tools_app/{each._meta.model_name}/history/"
        looking.append(history)
        changing[f"{history}{each.history.latest().pk}/revert/"] = {}
    for each in (support, row, key, application, access, refresh):
        base = f"/admin/{each._meta.app_label}/{each._meta.model_name}/"
        looking += [base, f"{base}{each.pk}/change/", f"{base}{each.pk}/history/"]
        changing |= {f"{base}{page}/": {"post": "yes"} for page in ("add", f"{each.pk}/change", f"{each.pk}/delete")}
    return looking, changing


def everything():
    models = [*apps.get_app_config("tools_app").get_models(), Application, AccessToken, RefreshToken]
    return [list(model._default_manager.values()) for model in models]


def test_an_auditor_sees_every_page_and_changes_nothing(member, pages):
    auditor, (looking, changing), before = member("Auditor"), pages, everything()

    for url in looking:
        reply = auditor.get(url)
        assert reply.status_code == 200, url
        for action in ("delete_selected", "revoke") if "cl" in reply.context else ():
            chosen = [each.pk for each in reply.context["cl"].result_list]
            auditor.post(url, {"action": action, "_selected_action": chosen, "post": "yes"})
    assert {url for url, data in changing.items() if auditor.post(url, data).status_code != 403} == set()
    assert everything() == before


def test_staff_without_permissions_see_nothing(staff, pages):
    sam, (looking, changing) = staff(), pages

    assert {url for url in looking if sam.get(url).status_code != 403} == set()
    assert {url for url, data in changing.items() if sam.post(url, data).status_code != 403} == set()


def test_a_tool_administrator_does_all_but_read_contents_and_manage_people(member, pages):
    admin, (looking, changing) = member("Tool administrator"), pages

    refused = {url for url in [*looking, *changing] if admin.get(url).status_code == 403}

    assert refused == {"/admin/oauth2_provider/refreshtoken/add/"}
    held = User.objects.get(username="sam").get_all_permissions()
    assert not held & {"tools_app.view_call_contents", "auth.change_user", "auth.change_group"}


def test_the_groups_are_made_by_the_first_migration_only(deploy):
    script = """
from django.contrib.auth.models import Group
from django.core.management import call_command
print(*Group.objects.filter(permissions__codename="view_accesstoken").order_by("name"), sep=", ")
Group.objects.get(name="Auditor").delete()
Group.objects.get().permissions.clear()
call_command("migrate", verbosity=0)
print(list(Group.objects.values_list("name", "permissions")))
"""

    assert deploy().python(script).splitlines() == ["Auditor, Tool administrator", "[('Tool administrator', None)]"]


def test_a_projects_own_group_of_the_same_name_is_given_nothing(db):
    Role.objects.all().delete()
    Group.objects.all().delete()
    own = Group.objects.create(name="Auditor")

    roles.create()

    assert not own.permissions.exists()
    assert Group.objects.get(name="Tool administrator").permissions.count() == len(roles.ROLES["Tool administrator"])
