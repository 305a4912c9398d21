"""The lines of a history page. Each is one change, with the ways to go back that it offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tools_app.admin.common import own_pages
from tools_app.models.agent_tool import TOOL_MODELS
from tools_app.models.fields import User
from tools_app.setup.history import restoring, saves, sentences, versions
from tools_app.setup.history.differences import Difference, Differences
from tools_app.setup.history.saves import Save, Step

TOOLS_SHOWN = 10  # One change can switch thousands.


@dataclass(frozen=True)
class RowEntry:
    """What a change did to one row."""

    name: str
    url: str
    differences: list[Difference]
    restore_url: str


@dataclass(frozen=True)
class Entry:
    record: Any
    who: str
    what: str
    parts: list[RowEntry]
    tools_left_out: int
    is_current: bool
    undo_url: str
    revert_url: str


class Entries:
    """Makes the entries of one page. `owner` is its ModelAdmin, and `key` the row's, unless it is about all rows."""

    def __init__(self, owner: Any, user: User, key: object = None) -> None:
        self._owner, self._user, self._key = owner, user, key
        self._differences = Differences()

    def of(self, histories: Sequence[Any], dates: list[datetime]) -> list[Entry]:
        deletions = restoring.restorable(self._owner.model).filter(history_date__in=dates)
        self._restorable: set[int] = set()
        if self._may("add"):
            self._restorable.update(deletions.values_list("pk", flat=True))
        self._newest = saves.dates(histories).first()
        found = (self._entry(save) for save in saves.read(histories, dates, most_tools=TOOLS_SHOWN))
        return [entry for entry in found if entry]

    def _entry(self, save: Save) -> Entry | None:
        record = save.steps[0].record
        parts = [self._part(step) for step in save.steps]
        differs = any(part.differences for part in parts) or bool(save.tools_left_out)
        are_edits = all(step.is_an_edit for step in save.steps)
        reason = sentences.reason_of_record(record)
        if are_edits and not differs and not reason:
            return None
        first = save.steps[0]
        is_own = first.model is self._owner.model
        if first.is_an_edit or not is_own:
            kind = "~"
        elif first.new:
            kind = versions.CREATED
        else:
            kind = versions.DELETED
        may_undo = are_edits and differs and all(self._may("change", step.model) for step in save.steps)
        is_current = first.new is not None and self._key is not None and record.history_date == self._newest
        undo_url = revert_url = ""
        if may_undo:
            undo_url = self._url("undo", first)
        if not is_current:
            revert_url = self._revert_url(save, parts)
        return Entry(
            record,
            sentences.who(record.change),
            reason or self._owner.history_words[kind],
            parts,
            save.tools_left_out,
            is_current,
            undo_url,
            revert_url,
        )

    def _part(self, step: Step) -> RowEntry:
        row, is_own = versions.row_of(step.record), step.model is self._owner.model
        if step.new:
            differences = self._differences.between(step.model, step.old, step.new)
        else:
            differences = []
        if is_own and self._key:
            name = ""
        else:
            if self._key:
                name = getattr(row, "tool_id", "")
            else:
                name = self._differences.name(row)
        may_restore = is_own and step.record.pk in self._restorable
        if step.new is None and not is_own:
            name += " (deleted)"
        url = own_pages.url_of(self._admin(step), "history", row.pk)
        if may_restore:
            return RowEntry(name, url, differences, self._url("revert", step))
        return RowEntry(name, url, differences, restore_url="")

    def _revert_url(self, save: Save, parts: list[RowEntry]) -> str:
        """Where to go back to how the row was after this change. Its tools go back with it."""
        step = save.steps[0]
        if step.new is None and step.model is self._owner.model:
            return parts[0].restore_url
        is_one_older_row = len(parts) == 1 and not step.record.is_newest
        if not ((self._key or is_one_older_row) and self._may("change") and self._may("change", step.model)):
            return ""
        if self._owner.model in TOOL_MODELS:
            return self._url("revert_agent", step)
        return self._url("revert", step)

    def _url(self, page: str, step: Step) -> str:
        return own_pages.url_of(self._admin(step), page, step.record.pk)

    def _admin(self, step: Step) -> Any:
        return self._owner.admin_site.get_model_admin(step.model)

    def _may(self, action: str, model: Any = None) -> bool:
        return bool(self._user.has_perm(f"tools_app.{action}_{(model or self._owner.model)._meta.model_name}"))
