"""The `skills` of a manifest."""

from typing import Any

from tools_app.models import Skill
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.reading import Entry


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for name, entry in entries.items():
        skill = applier.writer.find(Skill, name=name)
        for field, given in entry.fields(("description", "instructions")).items():
            setattr(skill, field, given.optional_text())
        applier.save(skill, entry)


def prune(applier: Applier, section: Entry) -> None:
    for name, skill in applier.unlisted(section, {each.name: each for each in Skill.objects.all()}).items():
        applier.delete(section, name, skill)


def describe() -> dict[str, Any]:
    return {it.name: {"description": it.description, "instructions": it.instructions} for it in Skill.objects.all()}


SECTION = Section((Skill,), describe, apply, prune)
