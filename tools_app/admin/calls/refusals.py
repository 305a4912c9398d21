from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from tools_app.admin.calls.call_search import statuses_named
from tools_app.admin.calls.listing import LogAdmin, Search, holds, ids_named, users_named
from tools_app.calls.refusals import OPEN_CODES
from tools_app.models import ApplicationUser, RefusedCall

CODES = (*OPEN_CODES, "invalid_inputs", "idempotency_conflict", "malformed")


class RefusalSearch(Search):
    code = forms.CharField(required=False, widget=forms.TextInput({"list": "exulu-codes"}))
    field_order = ("q", "tool_id", "agent_id", "code")
    hint = "A user, tool, agent or code"
    codes = CODES

    def matching(self, word: str) -> Q:
        if statuses_named(word):  # A refusal has no status, but the search may have come from the list of calls.
            return Q()
        known = RefusedCall.objects.values_list("code", flat=True).distinct()
        codes = [code for code in known if holds(code, word)]
        tools, agents = self.tools_named(word), ids_named(word, self.agent_names)
        by_user = Q(username__iexact=word) | Q(username__in=list(users_named(word).values()))
        return by_user | Q(tool_id__in=tools) | Q(agent_id__in=agents) | Q(code__in=codes)

    def narrow(self, rows: Any) -> QuerySet[Any]:
        return super().narrow(rows.filter(code=code) if (code := self.cleaned_data["code"]) else rows)


@admin.register(RefusedCall)
class RefusalAdmin(LogAdmin):
    search_form = RefusalSearch
    listed = ("created_at", "username", "agent_id", "tool_id", "origin", "code", "reason")

    def get_queryset(self, request: HttpRequest) -> QuerySet[RefusedCall]:
        """An application's own user has a random username, and is known by the application's id for them."""
        username = f"user__{get_user_model().USERNAME_FIELD}"
        owner = ApplicationUser.objects.filter(**{username: OuterRef("username")})
        return RefusedCall.objects.annotate(external_user_id=Subquery(owner.values("external_id")))

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(request, {"open_codes": OPEN_CODES, **(extra_context or {})})

    def get_urls(self) -> list[URLPattern]:
        """There is only the list, because Django's page for one row would show its reason to every reader."""
        return [url for url in super().get_urls() if str(url.name).endswith("_changelist")]
