"""What a page of usage is about: a period, and perhaps one tool, one agent or both."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.http import urlencode

from tools_app.admin.calls.listing import DayField
from tools_app.calls.usage import ledger

USUAL_DAYS = 30
MAX_DAYS = 366
EARLIEST = date(2000, 1, 1)


@dataclass(frozen=True)
class Scope:
    since: date
    until: date
    tool_id: str = ""
    agent_id: str = ""

    @classmethod
    def last(cls, days: int, tool_id: str = "", agent_id: str = "") -> "Scope":
        today = ledger.today()
        return cls(today - timedelta(days=days - 1), today, tool_id, agent_id)

    @property
    def days(self) -> int:
        return (self.until - self.since).days + 1

    @property
    def only(self) -> dict[str, str]:
        """The filter for its tool and its agent."""
        return {name: value for name, value in (("tool_id", self.tool_id), ("agent_id", self.agent_id)) if value}

    def but(self, **changes: Any) -> "Scope":
        return replace(self, **changes)

    def url(self) -> str:
        return self._address("usagetotal")

    def calls_url(self, **search: str) -> str:
        return self._address("call", day="ended", **search)

    def refusals_url(self, **search: str) -> str:
        return self._address("refusedcall", **search)

    def _address(self, model: str, **search: str) -> str:
        query = urlencode({**self.only, "since": str(self.since), "until": str(self.until), **search})
        return f"{reverse(f'admin:tools_app_{model}_changelist')}?{query}"


class ScopeForm(forms.Form):
    tool_id = forms.CharField(label="Tool", required=False, widget=forms.TextInput({"list": "exulu-tool-ids"}))
    agent_id = forms.CharField(label="Agent", required=False, widget=forms.TextInput({"list": "exulu-agent-ids"}))
    since = DayField(label="From", required=False)
    until = DayField(label="To", required=False)

    def clean(self) -> dict[str, Any]:
        asked = self.cleaned_data
        if self.errors:
            return asked
        until = asked["until"] or ledger.today()
        since = asked["since"] or until - timedelta(days=USUAL_DAYS - 1)
        self.scope = Scope(since, until, asked["tool_id"], asked["agent_id"])
        if until < since:
            self.add_error("until", ValidationError("“To” is earlier than “From”."))
        elif since < EARLIEST or self.scope.days > MAX_DAYS:
            self.add_error("since", ValidationError(f"Choose up to {MAX_DAYS} days, from {EARLIEST.year} on."))
        return asked
