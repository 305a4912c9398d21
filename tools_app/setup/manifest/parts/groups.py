"""The `groups` of a manifest, which says which of them follow the sign-on provider. It never deletes a group."""

from typing import Any

from django.contrib.auth.models import Group

from tools_app.models import Agent, GroupLink
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.reading import Entry


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for name, entry in entries.items():
        group = applier.writer.find(Group, name=name)
        applier.save(group, entry)
        given = entry.fields(("from_provider",)).get("from_provider")
        if given:
            with applier.at(entry):
                applier.writer.link(group, given.or_from_env().optional_text().strip())


def prune(applier: Applier, section: Entry) -> None:
    for name in applier.unlisted(section, describe()):
        with applier.at(section):
            applier.writer.link(applier.writer.find(Group, name=name), "")


def describe() -> dict[str, Any]:
    links = GroupLink.objects.exclude(from_provider="").select_related("group").order_by("group__name")
    return {link.group.name: {"from_provider": link.from_provider} for link in links}


def _with_the_rest(applier: Applier) -> dict[str, Any]:
    """Other sections make groups too, and those should show among the changes."""
    return {name: {} for name in Group.objects.values_list("name", flat=True)} | describe()


# Whoever may view agents sees groups' names there already.
SECTION = Section((Agent,), describe, apply, prune, compared=_with_the_rest)
