"""The `skills` of a manifest."""

from typing import Any

from tools_app.models import Skill
from tools_app.setup.manifest.reading import Entry
from tools_app.setup.manifest.work import Part, Work, locked, snapshot


def apply(work: Work, entries: dict[str, Entry]) -> None:
    for name, entry in entries.items():
        before = snapshot(skill := locked(Skill, name=name))
        for field, given in entry.fields(("description", "instructions")).items():
            setattr(skill, field, given.optional_text())
        work.save(skill, before, entry)


def prune(work: Work, section: Entry) -> None:
    for name, skill in work.unlisted(section, {each.name: each for each in Skill.objects.all()}).items():
        work.delete(section, name, skill)


def describe() -> dict[str, Any]:
    return {it.name: {"description": it.description, "instructions": it.instructions} for it in Skill.objects.all()}


PART = Part((Skill,), describe, apply, prune)
