"""A row as it is about to be saved, beside what is stored."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass
class Edit:
    old: Any  # The stored row, or None if there is none.
    new: Any

    @cached_property
    def changed(self) -> set[str]:
        """The names of the fields that differ from the stored row's. A new row is compared with the defaults."""
        old = self.old or type(self.new)()
        names = set()
        for field in self.new._meta.concrete_fields:
            if not is_same(getattr(old, field.attname), getattr(self.new, field.attname)):
                names.add(field.name)
        if getattr(self.new, "new_document", None) is not None:
            names.add("document")
        return names

    def changes(self, *names: str) -> bool:
        return not self.changed.isdisjoint(names)

    @property
    def is_needed(self) -> bool:
        return self.old is None or bool(self.changed)


def is_same(one: Any, other: Any) -> bool:
    if one != other:
        return False
    if one and isinstance(one, dict | list):  # Python takes 1 and True for equal, and JSON doesn't.
        return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    return True
