"""The `groups` of a manifest, which says which of them follow the sign-on provider. It never deletes a group."""

from typing import Any

from django.contrib.auth.models import Group

from tools_app.models import Agent, GroupLink
from tools_app.models.identity import MAX_GROUP_CHARS
from tools_app.people.sign_on import groups
from tools_app.setup.manifest.applier import REASON, Applier, Section, locked, snapshot
from tools_app.setup.manifest.reading import Entry


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for name, entry in entries.items():
        group = locked(Group, name=name)
        applier.save(group, snapshot(group), entry)
        given = entry.fields(("from_provider",)).get("from_provider")
        if given:
            _link(applier, group, given.or_from_env().optional_text().strip(), given)


def _link(applier: Applier, group: Group, name: str, entry: Entry) -> None:
    if len(name) > MAX_GROUP_CHARS:
        raise entry.error(f"the name may have {MAX_GROUP_CHARS} characters at most.")
    if name != groups.followed_by(group):
        applier.vet(entry, lambda user: groups.require_may_link(user, group, name))
        groups.link(group, name, by=applier.by, reason=REASON)


def prune(applier: Applier, section: Entry) -> None:
    for name in applier.unlisted(section, describe()):
        _link(applier, locked(Group, name=name), "", section)


def describe() -> dict[str, Any]:
    links = GroupLink.objects.exclude(from_provider="").select_related("group").order_by("group__name")
    return {link.group.name: {"from_provider": link.from_provider} for link in links}


def _with_the_rest() -> dict[str, Any]:
    """Other sections make groups too, and those should show among the changes."""
    return {name: {} for name in Group.objects.values_list("name", flat=True)} | describe()


# Whoever may view agents sees groups' names there already.
SECTION = Section((Agent,), describe, apply, prune, compared=_with_the_rest)
