"""What the parts of a manifest share while it is applied: who applies it, and which line a refusal is about."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.contrib.auth.models import Group
from django.db import models

from tools_app.definition.errors import Forbidden
from tools_app.models import AgentTool, Rule, ToolsetTool
from tools_app.models.fields import User
from tools_app.setup.manifest.reading import Entry
from tools_app.setup.writer import Invalid, NotPermitted, Writer


@dataclass(frozen=True)
class Section:
    """One section of the file."""

    models: tuple[type[models.Model], ...]  # Whoever exports or applies it must be allowed to view these.
    describe: Callable[[], dict[str, Any]]  # Gives the section as it is exported.
    apply: Callable[["Applier", dict[str, Entry]], None]
    prune: Callable[["Applier", Entry], None]  # Deletes what the section doesn't list.
    # Pruning comes first, so that a file can't refer to what it deletes. Rows that others protect must go last.
    is_pruned_last: bool = False
    is_applied_last: bool = False  # It reads agents' tools, so it waits until the toolsets' have been copied.
    compared: Callable[["Applier"], dict[str, Any]] | None = None  # What changes are read from, if not `describe`.


@dataclass
class Applier:
    """One pass over a manifest."""

    writer: Writer
    folder: Path | None
    first_looks: Mapping[str, Any] = field(default_factory=dict)
    # The agents whose tools are known to be as the file says already, each with the notes about those tools.
    settled: dict[str, list[str]] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)  # Those that comparing the set-up before and after won't show.
    notes: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)  # Those that it has added or changed.
    reshaped: list[AgentTool | ToolsetTool] = field(default_factory=list)  # The tools whose `result` it has changed.
    deleted: list[tuple[str, ...]] = field(default_factory=list)  # Each is a path in the file.
    # Toolsets come before agents, but their tools must wait, since one of them may ask an agent of the same file.
    after_agents: list[Callable[[], None]] = field(default_factory=list)

    @property
    def by(self) -> User | None:
        """It is None for an operator at the command line, who may do anything."""
        return self.writer.by

    @contextlib.contextmanager
    def at(self, entry: Entry, names: Mapping[str, str] | None = None) -> Iterator[None]:
        """Name this entry's line if the block is refused. `names` has the file's own names for fields."""
        try:
            yield
        except (NotPermitted, Invalid) as refusal:
            raise placed(refusal, entry, names or {}) from None

    def catch_up(self) -> None:
        while self.after_agents:
            self.after_agents.pop(0)()

    def require(self, entry: Entry, rule: Callable[[User], object]) -> None:
        """Run a rule that raises `Forbidden`, for what the writer can't judge because it saves nothing."""
        try:
            if self.by is not None:
                rule(self.by)
        except Forbidden as refusal:
            raise Forbidden(f"{entry.place}: {refusal.detail}") from None

    def save(self, row: Any, entry: Entry, **relations: Any) -> None:
        with self.at(entry):
            self.writer.save(row, **relations)

    def group(self, entry: Entry) -> Group:
        """A group that doesn't exist is made, empty, and shows among the differences."""
        group = Group.objects.filter(name=entry.text()).first()
        if group is None:
            group = Group(name=entry.text())
            self.save(group, entry)
        return group

    def unlisted(self, section: Entry, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the stored rows whose names the section doesn't have."""
        if section.is_null:
            raise section.error("nothing is listed here. To delete them all, write {}.")
        listed = section.fields()
        return {name: row for name, row in stored.items() if name not in listed}

    def delete(self, section: Entry, name: str, row: Any) -> None:
        with self.at(section):
            self.writer.delete(row)
        self.deleted.append((*section.path, name))


def placed(refusal: NotPermitted | Invalid, entry: Entry, names: Mapping[str, str]) -> Exception:
    """The writer's refusal, as an error that names its line."""
    if isinstance(refusal, NotPermitted):
        return Forbidden(f"{entry.place}: {refusal.detail}")
    field_name, problem = next(iter(refusal.problems.items()))
    given = entry.fields()
    if field_name in given:
        return given[field_name].error(problem)
    return entry.error(f"{names.get(field_name, field_name)}: {problem}")
