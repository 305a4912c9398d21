"""The `tools` of an agent or a toolset in a manifest."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from django.contrib.auth.models import Group
from django.db import models
from django.template.defaultfilters import pluralize

from tools_app import catalog
from tools_app.definition import fixed_inputs, plain_json
from tools_app.definition.params import ConfigParam
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent, AgentTool, Call, Policy, Toolset, ToolsetTool, UserValue
from tools_app.models.agent_tool import TOOL_MODELS, Period, plain_fields
from tools_app.setup.manifest import reading
from tools_app.setup.manifest.applier import Applier, placed
from tools_app.setup.manifest.differences import Value
from tools_app.setup.manifest.parts import importing, results, variables
from tools_app.setup.manifest.reading import Entry
from tools_app.setup.writer import Invalid, NotPermitted

Known = Mapping[str, ExuluTool]
Owner = Agent | Toolset
Row = AgentTool | ToolsetTool

_PLAIN = {field.name: field for field in plain_fields()}
_KEYS = (
    *_PLAIN,
    *("groups", "quota", "config", "config_from_env"),
    *("fixed", "from_user", "editable", "input_descriptions", "result"),
)


def in_the_catalog() -> Known:
    return {tool.id: tool for tool in catalog.search()}  # Unlike `find_many`, this reads no schemas.


def apply(applier: Applier, owner: Owner, section: Entry, known: Known) -> None:
    entries = _by_tool(applier, owner, section, known)
    listed = owner.tools.filter(tool_id__in=entries).order_by("pk")
    stored = {row.tool_id: row for row in applier.writer.locked(listed)}
    rows = []
    for tool_id, own_entries in entries.items():
        row = _to_read_into(applier, owner, tool_id, stored.get(tool_id))
        result_before = row.result
        for entry in own_entries:
            _read_into(applier, row, known[tool_id], entry)
        if row.result != result_before:
            applier.reshaped.append(row)
        if row.approval == Policy.REVIEWER and row.reviewer_group_id is None:
            raise own_entries[-1].error("`approval: reviewer` needs a `reviewer_group`.")
        rows.append(row)
    try:
        applier.writer.save_tools(rows)
    except (NotPermitted, Invalid) as refusal:
        raise placed(refusal, entries[refusal.row.tool_id][-1], {"quota_calls": "quota.calls"}) from None


def _to_read_into(applier: Applier, owner: Owner, tool_id: str, stored: Any) -> Any:
    """An agent's own entry takes nothing from its toolset's, so that a file means the same on an empty database."""
    if stored and not stored.is_a_copy:
        return stored
    model = TOOL_MODELS[type(owner)]
    row = model(tool_id=tool_id, **{model.OWNER: owner})
    if stored:
        row.pk, row._state.adding = stored.pk, False
        applier.notes.append(f"{row}: this replaces all that the toolset {stored.from_toolset_id} says of the tool.")
    return row


def _asks_itself(tool: ExuluTool, owner: Owner) -> bool:
    return isinstance(owner, Agent) and catalog.asks_itself(tool, owner.pk)


def _by_tool(applier: Applier, owner: Owner, section: Entry, known: Known) -> dict[str, list[Entry]]:
    """What is said of one tool is added to what the patterns say of it, and wins over that."""
    patterns = {name: given for name, given in section.fields().items() if _is_a_pattern(name)}
    entries: dict[str, list[Entry]] = defaultdict(list)
    for pattern, given in patterns.items():
        matching = [it for it in known if fnmatchcase(it, pattern) and not _asks_itself(known[it], owner)]
        given.fields(_KEYS)
        if not matching:
            applier.notes.append(f"{owner.pk}: no tool matches {pattern!r} yet. Apply the file again once one does.")
        for tool_id in matching:
            entries[tool_id].append(given)
    awaited = importing.awaited(section.fields().keys() - known.keys() - patterns.keys())
    if awaited:
        applier.notes.append(
            f"{owner.pk}: left out until their source has its tools: {', '.join(sorted(awaited))}. "
            "Apply the file again then."
        )
    for tool_id, given in section.fields(known.keys() | patterns.keys() | awaited, kind="tool").items():
        if tool_id in known:
            if _asks_itself(known[tool_id], owner):
                raise given.error("an agent can't ask itself.")
            entries[tool_id].append(given)
    return entries


def _is_a_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _unfinished_calls(owner: Owner) -> Counter[str]:
    """By tool, the calls that would be left without it."""
    calls = Call.objects.unfinished()
    of_the_call = {"tool_id": models.OuterRef("tool_id")}
    if isinstance(owner, Toolset):
        calls = calls.filter(models.Exists(owner.copies.filter(agent=models.OuterRef("agent_id"), **of_the_call)))
    else:
        in_a_toolset = ToolsetTool.objects.filter(toolset__agents=owner, enabled=True, **of_the_call)
        calls = calls.filter(~models.Exists(in_a_toolset), agent_id=owner.pk)
    return Counter(calls.values_list("tool_id", flat=True))


def _read_into(applier: Applier, row: Row, tool: ExuluTool, entry: Entry) -> None:
    given = entry.fields(_KEYS)
    for name, field in _PLAIN.items():
        if name in given:
            setattr(row, name, _plain_value(applier, field, given[name]))
    if "groups" in given:
        row.groups = sorted({applier.group(each).pk for each in given["groups"].items()})
    if "quota" in given:
        row.quota_calls, row.quota_per = _quota(given["quota"])
    if "fixed" in given:
        row.fixed = _fixed(tool, given["fixed"])
    if "from_user" in given:
        row.from_user = _from_user(tool, given["from_user"])
    if "input_descriptions" in given:
        texts = {name: each.optional_text().strip() for name, each in given["input_descriptions"].fields().items()}
        row.input_descriptions = {name: text for name, text in texts.items() if text}
    if "editable" in given:
        row.editable = given["editable"].names()
    if "result" in given:
        row.result = results.read(given["result"])
    _configure(applier, row, tool, given)


def _plain_value(applier: Applier, field: Any, entry: Entry) -> Any:
    """The entry, read by the type of its field. The writer then runs the field's validators."""
    is_boolean = isinstance(field, models.BooleanField)
    if entry.is_null and (field.null or not is_boolean):
        return field.get_default()
    if is_boolean:
        return entry.boolean()
    if field.related_model is Group:
        return applier.group(entry)
    if field.choices:
        return _choice(field, entry)
    if isinstance(field, models.IntegerField):
        number = entry.number()
        if not isinstance(number, int):
            raise entry.error("expected a whole number.")
        return number
    if isinstance(field, models.CharField | models.TextField):
        return entry.text()
    return entry.json()


def _choice(field: Any, entry: Entry) -> Any:
    choices = {str(value): value for value, _ in field.flatchoices}
    text = entry.choice(choices)
    if text in choices:
        return choices[text]
    if not text and field.blank and field.empty_strings_allowed:
        return ""
    raise entry.error(f"expected one of {', '.join(choices)}, not {text!r}.")


def _configure(applier: Applier, row: Row, tool: ExuluTool, given: dict[str, Entry]) -> None:
    params = {param.name: param for param in tool.config}
    values: dict[str, Any] = {}
    if "config" in given:
        for name, entry in given["config"].fields(params, kind="param").items():
            values[name] = None  # null goes back to the default.
            if not entry.is_null:
                values[name] = _setting(params[name], entry)
            if params[name].type == "json" and entry.names_the_environment:
                advice = "For a json setting, use `config_from_env`."
                applier.notes.append(f"{entry.place}: this is stored as it stands. {advice}")
    if "config_from_env" in given:  # These win, so that a line can be added to an export.
        for name, entry in given["config_from_env"].fields(params, kind="param").items():
            values[name] = _setting(params[name], entry.from_env(as_json=params[name].type == "json"))
    for name, value in values.items():
        row.config.pop(name, None)
        row.variables.pop(name, None)
        if value is None:
            continue
        if params[name].type == "variable":
            row.variables[name] = value
        else:
            row.config[name] = value


def _setting(param: ConfigParam, entry: Entry) -> Any:
    if param.type != "json":  # There, {from_env: NAME} is a value like any other.
        entry = entry.or_from_env()
    if param.type == "variable":
        return variables.named(entry).pk
    value = {"string": entry.text, "number": entry.number, "boolean": entry.boolean, "json": entry.json}[param.type]()
    if param.type == "string" and param.choices:
        value = entry.choice([str(each) for each in param.choices])
    if not param.fits(value):
        if param.choices:
            raise entry.error(f"this is not {param.expected}.")
        raise entry.error(f"this is not {param.expected} that can be stored.")
    return value


def _quota(entry: Entry) -> tuple[int | None, str]:
    if entry.is_null:
        return None, Period.DAY
    given = {}
    if not entry.is_scalar:
        given = entry.fields(("calls", "per"))
    if len(given) < 2:
        raise entry.error("expected both `calls` and `per`, such as {calls: 20, per: day}, or null for no quota.")
    calls = given["calls"].number()
    if not isinstance(calls, int) or calls < 1:
        raise given["calls"].error("expected a whole number from 1 up. To allow no calls, switch the tool off.")
    per = given["per"].choice(Period.values)
    if per not in Period.values:
        raise given["per"].error(f"expected one of {', '.join(Period.values)}, not {per!r}.")
    return calls, per


def _fixed(tool: ExuluTool, entry: Entry) -> dict[str, Any]:
    """The mapping replaces the earlier one."""
    given = entry.fields()
    fixed = {name: _fixed_value(tool, name, each) for name, each in given.items()}
    for name, problem in fixed_inputs.problems(tool, fixed).items():
        if tool._parser.place_of(name):
            hint = ""
        else:
            hint = f" {reading.hint(name, tool.json_schema['properties'])}"
        raise given[name].error(f"{tool.id}: {problem}{hint}")
    return fixed


def _from_user(tool: ExuluTool, entry: Entry) -> dict[str, str]:
    """The mapping replaces the earlier one. The writer checks the rest."""
    given = entry.fields()
    for name, each in given.items():
        if not tool._parser.place_of(name):
            raise each.error(f"{tool.id} has no such input. {reading.hint(name, tool.json_schema['properties'])}")
    return {name: each.choice(UserValue.values) for name, each in given.items()}


def _fixed_value(tool: ExuluTool, name: str, entry: Entry) -> Any:
    """Where an input takes only text, `007` and `no` are text. Where it takes an object, `from_env` is a plain key."""
    place = tool._parser.place_of(name)
    if not place:
        return entry.json()
    is_text = place[1].types <= {"string", "null"}
    if entry.names_the_environment and "object" not in place[1].types:
        text = entry.or_from_env().text()
        if not is_text:
            with suppress(ValueError):
                return plain_json.loads(text)
        return text
    if is_text and entry.is_scalar and not entry.is_null:
        return entry.text()
    return entry.json()


def prune(applier: Applier, owner: Owner, section: Entry, known: Known) -> None:
    """A row whose tool is gone stays. No export has it, and the tool may be back after the next deploy."""
    patterns = list(filter(_is_a_pattern, section.fields()))
    waiting = _unfinished_calls(owner)
    rows: Any = owner.tools.all()
    if isinstance(owner, Agent):
        rows = rows.filter(from_toolset=None)
    for tool_id, row in applier.unlisted(section, {row.tool_id: row for row in rows}).items():
        if is_exported(row, known) and not any(fnmatchcase(tool_id, pattern) for pattern in patterns):
            count = waiting[tool_id]
            if count:
                applier.notes.append(f"{row}: it has {count:,} unfinished call{pluralize(count)}. None can start now.")
            applier.delete(section, tool_id, row)


def is_exported(row: Row, known: Known) -> bool:
    return row.tool_id in known and not catalog.asks_itself(known[row.tool_id], row.agent_id)


def described(tool: ExuluTool, row: Row, names: dict[int, str], groups: dict[int, str]) -> dict[str, Any]:
    """What is unset is written as null, so that applying it elsewhere unsets it there too."""
    config: dict[str, Any] = {}
    for param in tool.config:
        if param.type == "variable" and row.variables.get(param.name) in names:
            config[param.name] = names[row.variables[param.name]]
        elif param.name not in row.config and param.name not in row.variables:
            config[param.name] = None
        elif row.config.get(param.name) is not None and param.fits(row.config[param.name]):
            config[param.name] = row.config[param.name]
    quota = None
    if row.quota_calls:
        quota = {"calls": row.quota_calls, "per": str(row.quota_per)}
    plain = {}
    for name, field in _PLAIN.items():
        plain[name] = getattr(row, field.attname)
        if field.related_model is Group:
            plain[name] = groups.get(plain[name])
    return {
        **plain,
        "config": config,
        "fixed": row.fixed,
        "from_user": row.from_user,
        "editable": row.editable,
        "input_descriptions": row.input_descriptions,
        "result": row.result,
        # A deleted group gets a name too. An empty list would open the tool to everybody.
        "groups": sorted(groups.get(key, f"Deleted group {key}") for key in row.groups),
        "quota": quota,
    }


def with_whole_fixed_inputs(owners: dict[str, Any]) -> dict[str, Any]:
    """Agents or toolsets as they are described, made fit to be compared."""
    for tool in (tool for owner in owners.values() for tool in owner["tools"].values()):
        tool["fixed"] = {name: Value(plain_json.dumps(value)) for name, value in tool["fixed"].items()} or None
    return owners
