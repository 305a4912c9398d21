"""What the lists of calls, conversations and refusals share. None counts rows: a page starts where the last ended."""

import functools
import operator
import re
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from typing import Any, ClassVar

from django import forms
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.text import smart_split, unescape_string_literal

from tools_app import catalog
from tools_app.admin.common import own_pages
from tools_app.admin.common.model_admin import ModelAdmin
from tools_app.audit.mentions import NAME_COLUMNS
from tools_app.models import Agent, AgentTool, ApplicationUser

SUGGESTED_IDS = 1000
PAGE = 50
MAX_WORDS = 5
MAX_NAMESAKES = 500
CURSOR = "%Y%m%dT%H%M%S.%f"  # In UTC, as the database gives it.


def may_read_contents(request: HttpRequest) -> bool:
    return request.user.has_perm("tools_app.view_call_contents")


def as_uuid(text: str) -> uuid.UUID | None:
    try:
        return uuid.UUID(text)
    except ValueError:
        return None


def _spaced(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "


def holds(text: str, word: str) -> bool:
    """Whether it is a whole word of the text, as "quota" is of "quota_exceeded"."""
    return _spaced(word) in _spaced(text)


def ids_named(word: str, names: Mapping[str, str]) -> list[str]:
    """The ids that hold the word, or whose names do, in any case. The word itself may be an id that is gone."""
    wanted = _spaced(word)
    found = [key for key, name in names.items() if wanted in _spaced(key) or wanted in _spaced(name)]
    return list(dict.fromkeys([*found, word, word.lower()]))


def users_named(word: str) -> dict[Any, str]:
    """The usernames, by key, of those with this username, email address, name, or id in an application."""
    model: Any = get_user_model()
    columns = {field.name for field in model._meta.concrete_fields}
    ways = [Q(**{f"{name}__iexact": word}) for name in columns & {model.USERNAME_FIELD, model.get_email_field_name()}]
    ways.append(Q(pk__in=ApplicationUser.objects.filter(external_id__iexact=word).values("user")))
    names = columns & NAME_COLUMNS
    if names:
        ways.append(Q(*(_has_word(names, part) for part in word.split())))
    found = model._default_manager.filter(any_of(ways))
    return dict(found.values_list("pk", model.USERNAME_FIELD)[:MAX_NAMESAKES])


def _has_word(columns: set[str], word: str) -> Q:
    """SQLite ignores case only in ASCII, so the word is also tried with the capital that a name has."""
    patterns = {"iexact": "{}", "istartswith": "{} ", "iendswith": " {}", "icontains": " {} "}
    return any_of(
        Q(**{f"{column}__{lookup}": pattern.format(spelling)})
        for column in columns
        for lookup, pattern in patterns.items()
        for spelling in ([word] if word.isascii() else [word, word.title()])
    )


def any_of(conditions: Iterable[Q]) -> Q:
    return functools.reduce(operator.or_, conditions, Q(pk__in=[]))


class DayField(forms.DateField):
    widget = forms.DateInput({"type": "date"})

    def validate(self, value: date | None) -> None:
        if value and not 1970 <= value.year < 9999:
            raise ValidationError("Enter a day from 1970 to 9998.")


class Search(forms.Form):
    """The search form of a list.

    Its fields are the only filters. Otherwise a reader could guess at hidden contents by filtering on them in the URL.
    """

    q = forms.CharField(label="Search", max_length=600, required=False, widget=forms.SearchInput)
    tool_id = forms.CharField(label="Tool", required=False, widget=forms.TextInput({"list": "exulu-tool-ids"}))
    agent_id = forms.CharField(label="Agent", required=False, widget=forms.TextInput({"list": "exulu-agent-ids"}))
    since = DayField(label="From", required=False)
    until = DayField(label="To", required=False)

    SHARED = ("q", "tool_id", "agent_id", "since", "until")
    dated_by = "created_at"  # The column that orders the list, and that the days apply to.

    @functools.cached_property
    def tool_names(self) -> dict[str, str]:
        return {tool.id: tool.name for tool in catalog.select().summaries}

    @functools.cached_property
    def agent_names(self) -> dict[str, str]:
        return dict(Agent.objects.values_list("pk", "name"))

    @functools.cached_property
    def _aliases(self) -> list[tuple[str, str]]:
        return list(AgentTool.objects.filter(alias__gt="").order_by().values_list("alias", "tool_id").distinct())

    def tools_named(self, word: str) -> list[str]:
        """The ids of the tools that hold the word in their id, their name, or their alias on any agent."""
        by_alias = [tool_id for alias, tool_id in self._aliases if holds(alias, word)]
        return list(dict.fromkeys([*ids_named(word, self.tool_names), *by_alias]))

    def matching(self, word: str) -> Q:
        raise NotImplementedError

    def clean_q(self) -> list[str]:
        words = list(smart_split(self.cleaned_data["q"]))
        if len(words) > MAX_WORDS:
            raise ValidationError(f"Search for up to {MAX_WORDS} words.")
        return [
            unescape_string_literal(word) if len(word) > 1 and word[0] == word[-1] == '"' else word for word in words
        ]

    def clean_until(self) -> date | None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data["until"]
        if since and until and until < since:
            raise ValidationError("“To” is earlier than “From”.")
        return until  # type: ignore[no-any-return]

    def narrow(self, rows: Any) -> QuerySet[Any]:
        asked = self.cleaned_data
        conditions = [self.matching(word) if word else Q(pk__in=[]) for word in asked["q"]]
        conditions += [Q(**{name: asked[name]}) for name in ("tool_id", "agent_id") if asked.get(name)]
        column = "finished_at" if asked.get("day") == "ended" else self.dated_by
        for name, lookup, clock in ("since", "gte", time.min), ("until", "lte", time.max):
            if asked[name]:
                moment = timezone.make_aware(datetime.combine(asked[name], clock))
                conditions.append(Q(**{f"{column}__{lookup}": moment}))
        return rows.filter(*conditions)  # type: ignore[no-any-return]


class LogAdmin(ModelAdmin):
    """The base of the lists. It is read-only, because only the pipeline writes these rows."""

    search_form: ClassVar[type[Search]]
    listed: ClassVar[tuple[str, ...]]  # The columns that the list reads.

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def page(self, request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
        context |= {"is_operating": True, "may_read": may_read_contents(request)}
        return own_pages.render(self, request, f"operating/{template}", title, **context)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        search, rows = self.search_form(request.GET, label_suffix=""), []
        if search.is_valid():
            found = search.narrow(self.get_queryset(request).only(*self.listed))
            found = self._older(found, request.GET.get("before", ""))
            rows = list(found.order_by(f"-{search.dated_by}", "-pk")[: PAGE + 1])
        return self.page(
            request,
            f"{self.opts.model_name}_list",
            title=str(self.opts.verbose_name_plural).capitalize(),
            search=search,
            is_narrowed=search.has_changed(),
            shared_query=urlencode({name: request.GET[name] for name in Search.SHARED if request.GET.get(name)}),
            rows=rows[:PAGE],
            older=self._cursor(rows[PAGE - 1]) if len(rows) > PAGE else None,
            tool_ids=sorted(search.tool_names)[:SUGGESTED_IDS],
            agent_ids=list(search.agent_names),
            **(extra_context or {}),
        )

    def _cursor(self, row: Any) -> str:
        return f"{getattr(row, self.search_form.dated_by):{CURSOR}}_{row.pk}"

    def _older(self, rows: QuerySet[Any], cursor: str) -> QuerySet[Any]:
        """A cursor that can't be read gives the first page."""
        column = self.search_form.dated_by
        moment, _, key = cursor.partition("_")
        try:
            last = datetime.strptime(moment, CURSOR).replace(tzinfo=UTC)
            listed_already = Q(**{column: last}, pk__gte=self.opts.pk.to_python(key))
            return rows.filter(**{f"{column}__lte": last}).exclude(listed_already)
        except (ValueError, ValidationError):
            return rows
