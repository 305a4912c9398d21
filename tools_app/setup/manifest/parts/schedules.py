"""The `schedules` of a manifest. What an entry leaves out stays, so applying a file doesn't end a pause."""

from typing import Any

import yaml

from tools_app import catalog
from tools_app.agents import offering
from tools_app.calls.scheduling import inputs, obstacles
from tools_app.definition import plain_json
from tools_app.definition.errors import Forbidden, InvalidInputs, NotFound
from tools_app.models import Schedule
from tools_app.models.fields import User
from tools_app.setup import schedules
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.differences import Secret, Value
from tools_app.setup.manifest.reading import Entry

_KEYS = ("agent", "tool", "inputs", "user", "cron", "time_zone", "paused")
_NAMES = {"id": "its name", "agent_id": "agent", "tool_id": "tool"}


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    stored = applier.writer.locked(Schedule.objects.filter(pk__in=entries)).in_bulk()
    written = []
    for name, entry in entries.items():
        schedule = stored.get(name) or Schedule(pk=name, user=applier.by)
        _read(applier, schedule, entry)
        with applier.at(entry, _NAMES):
            if applier.writer.save(schedule):
                written.append(schedule)
    applier.notes += [f"The schedule {name} can't run yet. {why}" for name, why in obstacles.of(written).items()]


def _read(applier: Applier, schedule: Schedule, entry: Entry) -> None:
    given = entry.fields(_KEYS)
    if schedule._state.adding and not given.keys() >= {"agent", "tool", "cron"}:
        raise entry.error("a new schedule needs `agent`, `tool` and `cron`.")
    if "agent" in given:
        schedule.agent_id = given["agent"].text().strip()
    if "tool" in given and given["tool"].text().strip() != schedule.tool_id:
        schedule.tool_id = offering.id_behind(given["tool"].text().strip(), schedule.agent_id)
    if "cron" in given:
        schedule.cron = " ".join(given["cron"].text().split())
    if "time_zone" in given:
        schedule.time_zone = given["time_zone"].text().strip()
    if "paused" in given:
        schedule.paused = given["paused"].boolean()
    if "user" in given and given["user"].optional_text() != (_username(schedule) or ""):
        schedule.user = _user(applier, given["user"])
    if "inputs" in given:
        sent = {name: _value(each) for name, each in given["inputs"].fields().items()}
        try:
            inputs.put(schedule, sent, catalog.find(schedule.tool_id))
        except InvalidInputs as refusal:
            raise given["inputs"].error(inputs.in_words(refusal.errors)) from None
        if inputs.has_stars(schedule.inputs) and not inputs.has_stars(sent):
            # Otherwise whether a secret is refused as a change would tell a wrong guess from a right one.
            applier.require(entry, lambda by: schedules.require_control(by, schedule))


def _user(applier: Applier, entry: Entry) -> User | None:
    if entry.is_null:
        return None
    try:
        return schedules.user_named(entry.text(), applier.by)
    except Forbidden as refusal:
        raise Forbidden(f"{entry.place}: {refusal.detail}") from None
    except NotFound as refusal:
        raise entry.error(refusal.detail) from None


def _value(entry: Entry) -> Any:
    """As JSON, with `{from_env: NAME}` at any depth."""
    if entry.names_the_environment:
        return entry.or_from_env().text()
    if isinstance(entry.node, yaml.MappingNode):
        return {name: _value(each) for name, each in entry.fields().items()}
    if isinstance(entry.node, yaml.SequenceNode):
        return [_value(each) for each in entry.items()]
    return entry.json()


def _username(schedule: Schedule) -> str | None:
    if schedule.user is None:
        return None
    return str(schedule.user.get_username())


def prune(applier: Applier, section: Entry) -> None:
    for name, schedule in applier.unlisted(section, Schedule.objects.in_bulk()).items():
        applier.delete(section, name, schedule)


def describe() -> dict[str, Any]:
    return _described(list(Schedule.objects.select_related("user")))


def _described(stored: list[Schedule]) -> dict[str, Any]:
    tools = catalog.find_many({each.tool_id for each in stored})
    described = {}
    for schedule in stored:
        described[schedule.pk] = {
            "agent": schedule.agent_id,
            "tool": schedule.tool_id,
            "inputs": inputs.shown(schedule.inputs, tools.get(schedule.tool_id)),
            "user": _username(schedule),
            "cron": schedule.cron,
            "time_zone": schedule.time_zone,
            "paused": schedule.paused,
        }
    return described


def _compared(applier: Applier) -> dict[str, Any]:
    stored = list(Schedule.objects.select_related("user"))
    described = _described(stored)
    for each in described.values():
        each["inputs"] = {name: Value(plain_json.dumps(value)) for name, value in each["inputs"].items()}
    for schedule in stored:
        if schedule.ciphertext:
            described[schedule.pk]["secret inputs"] = Secret(schedule.ciphertext)
    return described


SECTION = Section((Schedule,), describe, apply, prune, compared=_compared, is_applied_last=True)
