"""A later version's permissions reach the ready groups of an installation that the release made, once."""

import json

import pytest

from tests.release import installation

# This stands for a later version, which has one more line for each role.
LATER_VERSION = """
import json
from django.contrib.auth.models import Group, Permission
from django.core.management import call_command
from tools_app.people import roles

for permissions in roles.ROLES.values():
    permissions.append("tools_app.view_call_contents")

def migrate():
    call_command("migrate", verbosity=0)
    show()

def show():
    groups = Group.objects.exclude(name="finance")
    print(json.dumps({group.name: [each.codename for each in group.permissions.all()] for group in groups}))

def take(group, codename):
    Group.objects.get(name=group).permissions.remove(Permission.objects.get(codename=codename))

def rename(group, name):
    Group.objects.filter(name=group).update(name=name)
"""


@pytest.fixture
def run(deploy):
    """Runs a script on the release's database, and gives the groups' permissions at each `show()` and `migrate()`."""
    site = deploy(fresh=True)
    installation.restore(site)

    def run(script):
        shown = map(json.loads, site.python(LATER_VERSION + script).splitlines())
        return [{group: set(codenames) for group, codenames in groups.items()} for groups in shown]

    return run


def test_a_new_permission_is_granted_once_and_edits_stay(run):
    released, upgraded, edited, again = run("""
take("Auditor", "view_variable")
show()
migrate()
take("Auditor", "view_call_contents")
rename("Tool administrator", "Operators")
show()
roles.ROLES["Tool administrator"].append("auth.view_group")
migrate()
""")

    assert "view_variable" not in upgraded["Auditor"]
    for group in ("Auditor", "Tool administrator"):
        assert upgraded[group] >= released[group] | {"view_call_contents"}
    assert again == {"Auditor": edited["Auditor"], "Operators": edited["Operators"] | {"view_group"}}


def test_no_permission_that_the_release_granted_is_granted_again(run):
    released, upgraded = run("""
show()
for group in Group.objects.exclude(name="finance"):
    group.permissions.set(Permission.objects.filter(codename="view_call_contents"))
migrate()
""")

    assert [upgraded[group] & released[group] for group in released] == [set(), set()]


def test_groups_that_were_renamed_or_replaced_under_the_release_are_left_alone(run):
    before, after = run("""
rename("Tool administrator", "Operators")
Group.objects.get(name="Auditor").permissions.clear()
show()
migrate()
""")

    assert after == before
