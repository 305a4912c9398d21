from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.auth.models import Group

from tools_app.models import AgentTool, Rule, ToolSettings, Variable
from tools_app.models.fields import User
from tools_app.people import permissions


@dataclass
class Editor:
    """What one person may do to tools in one request, and the choices that all their forms share."""

    user: User
    read_only: bool = False  # The page has no way to save.
    model: Any = AgentTool  # Or `ToolsetTool`.

    @cached_property
    def _granted(self) -> set[str]:
        name = self.model._meta.model_name
        return {action for action in ("view", "add", "change") if self.user.has_perm(f"tools_app.{action}_{name}")}

    @property
    def may_view(self) -> bool:
        return not self._granted.isdisjoint({"view", "change"})

    @property
    def may_switch_all(self) -> bool:
        return not self.read_only and "change" in self._granted

    def may_change(self, row: ToolSettings) -> bool:
        needed = "change" if row.pk else "add"
        return not self.read_only and self.may_view and needed in self._granted

    @cached_property
    def variables(self) -> dict[int, Variable]:
        return {variable.pk: variable for variable in Variable.objects.all()}

    @cached_property
    def groups(self) -> list[tuple[int, str]]:
        return list(Group.objects.order_by("name").values_list("pk", "name"))

    @cached_property
    def may_view_rules(self) -> bool:
        return permissions.may_view(self.user, Rule)

    @cached_property
    def rules(self) -> list[Rule]:
        if self.may_view_rules:
            return list(Rule.objects.select_related("reviewer_group"))
        return []
