"""The `rules` of a manifest. Each entry is the whole rule, so that taking out `watch: true` enforces it."""

import json
from typing import Any

from tools_app.agents.rules import checking, slips
from tools_app.models import Rule
from tools_app.models.agent_tool import Period
from tools_app.models.rule import TOTAL_FIELDS, Then
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.reading import Entry
from tools_app.setup.writer import Invalid

_LISTS = ("tools", "agents", "after")
_KEYS = (*_LISTS, "when", "total", "then", "reviewer_group", "approvals", "reason", "watch")
_OF_A_TOTAL = tuple(name.removeprefix("total_") for name in TOTAL_FIELDS)


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    stored = applier.writer.locked(Rule.objects.filter(pk__in=entries)).in_bulk()
    for name, entry in entries.items():
        rule = _read(applier, name, entry)
        rule._state.adding = name not in stored
        with applier.at(entry, {"id": "its name"}):
            is_written = _save(applier, rule, entry)
        if is_written:
            applier.rules.append(rule)
            applier.notes += [f"{rule}: {warning}" for warning in checking.warnings(rule)]


def _save(applier: Applier, rule: Rule, entry: Entry) -> bool:
    try:
        return applier.writer.save(rule)
    except Invalid as refusal:
        field, problem = next(iter(refusal.problems.items()))
        if field not in TOTAL_FIELDS:
            raise
        total = entry.fields()["total"]
        raise total.fields().get(field.removeprefix("total_"), total).error(problem) from None


def _read(applier: Applier, name: str, entry: Entry) -> Rule:
    given = {key: value for key, value in entry.fields(_KEYS).items() if not value.is_null}
    if "then" not in given:
        raise entry.error(f"say what the rule does, with `then` and one of {', '.join(Then.values)}.")
    rule = Rule(pk=name, then=_choice(given["then"], Then.values))
    for key in given.keys() & _LISTS:
        setattr(rule, key, given[key].names())
    for key in given.keys() & {"when", "reason"}:
        setattr(rule, key, given[key].text().strip())
    if "total" in given:
        _read_total(rule, given["total"])
    if "reviewer_group" in given:
        rule.reviewer_group = applier.group(given["reviewer_group"])
    if "approvals" in given:
        rule.approvals = given["approvals"].number()
        if not isinstance(rule.approvals, int):
            raise given["approvals"].error("expected a whole number.")
    if "watch" in given:
        rule.watch = given["watch"].boolean()
    return rule


def _read_total(rule: Rule, entry: Entry) -> None:
    given = {key: value for key, value in entry.fields(_OF_A_TOTAL).items() if not value.is_null}
    if not given.keys() >= {"over", "per"}:
        raise entry.error("expected `over` and `per`, such as {of: inputs.amount, over: 500, per: day}.")
    slip = slips.in_a_number(given["over"].text())
    if slip:
        raise given["over"].error(slip)
    rule.total_over = str(given["over"].number())
    rule.total_per = _choice(given["per"], Period.values)
    for key in given.keys() & {"of", "by"}:
        setattr(rule, f"total_{key}", given[key].text().strip())


def _choice(entry: Entry, choices: list[str]) -> str:
    value = entry.choice(choices)
    if value not in choices:
        raise entry.error(f"expected one of {', '.join(choices)}, not {value!r}.")
    return value


def prune(applier: Applier, section: Entry) -> None:
    for name, rule in applier.unlisted(section, Rule.objects.in_bulk()).items():
        applier.delete(section, name, rule)


def describe() -> dict[str, Any]:
    return {rule.pk: _described(rule) for rule in Rule.objects.select_related("reviewer_group")}


def _described(rule: Rule) -> dict[str, Any]:
    described: dict[str, Any] = {name: getattr(rule, name) for name in (*_LISTS, "when")}
    if rule.total_over:
        total = {
            "of": rule.total_of,
            "over": json.loads(rule.total_over),
            "per": str(rule.total_per),
            "by": rule.total_by,
        }
        described["total"] = {key: value for key, value in total.items() if value != ""}
    described["then"] = str(rule.then)
    if rule.reviewer_group:
        described |= {"reviewer_group": rule.reviewer_group.name, "approvals": rule.approvals}
    described |= {"reason": rule.reason, "watch": rule.watch}
    return {key: value for key, value in described.items() if value}


SECTION = Section((Rule,), describe, apply, prune)
