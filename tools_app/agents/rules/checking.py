"""What is wrong with a rule, and what its author should know although it may be saved."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal, InvalidOperation

from django.contrib.auth.models import Group
from django.template.defaultfilters import pluralize

from tools_app import catalog
from tools_app.agents.rules import expressions, slips, tokens
from tools_app.agents.rules.judging import MAX_AMOUNT
from tools_app.agents.rules.tokens import ITEM, Path, Reading
from tools_app.definition.inputs.shape import Shape
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent, Rule, Source
from tools_app.models.call import Origin, count_reviewers
from tools_app.models.rule import Then, is_a_pattern, matches

MAX_NAMES = 200
EXPRESSIONS = ("when", "total_of", "total_by")

_GIVES = {
    "when": (("BOOL", "DYN"), "be true or false, as `inputs.amount > 100` is"),
    "total_of": (("INT", "UINT", "DOUBLE", "DYN"), "be a number, such as `inputs.amount`"),
    "total_by": (("STRING", "INT", "UINT", "DOUBLE", "BOOL", "DYN"), "be one value, such as `user.username`"),
}
_IN_WORDS = {"string": "text", "number": "a number", "boolean": "true or false"}


def problems(rule: Rule, old: Rule | None = None) -> dict[str, str]:
    """A sentence for each field that is wrong. What `old` had already isn't held against the catalog again."""
    found = {name: _of_names(rule, old, name) for name in ("tools", "agents", "after")}
    if not rule.tools:
        found["tools"] = "Name at least one tool, or a pattern such as erp_*."
    for name in EXPRESSIONS:
        text = getattr(rule, name)
        found[name] = text and _of_expression(name, text)
        if text and not found[name] and not (old and getattr(old, name) == text and old.tools == rule.tools):
            tools = tools_of(rule)
            found[name] = unreadable(text, tools) or slips.in_the_numbers(text) or _impossible_value(text, tools)
    found |= _of_total(rule)
    if rule.then == Then.REVIEW and rule.reviewer_group_id is None:
        found["reviewer_group"] = "Name the group whose members review."
    if rule.then != Then.REVIEW and (rule.reviewer_group_id is not None or rule.approvals != 1):
        found["then"] = "Only a rule that asks reviewers has a reviewer group and a number of approvals."
    return {name: problem for name, problem in found.items() if problem}


def warnings(rule: Rule) -> Iterator[str]:
    ids = catalog.select().ids
    when = tokens.Tokens(rule.when)
    for name in (*rule.tools, *rule.after, *when.texts_for("tool", ".", "id")):
        if not any(matches(tool_id, [name]) for tool_id in ids):
            yield f"No tool matches {name} yet."
    agents = list(Agent.objects.values_list("pk", flat=True))
    for name in (*rule.agents, *when.texts_for("agent")):
        if not any(matches(agent_id, [name]) for agent_id in agents):
            yield f"No agent matches {name} yet."
    if any(_readings(rule)):
        lacking = [tool.id for tool in tools_of(rule) if lacks(rule, tool)]
        if lacking:
            named = ", ".join(lacking[:5]) + (", …" if lacking[5:] else "")
            yield f"It reads an input that some of its tools don't have, so it may apply to all their calls: {named}."
    groups = groups_named(rule)
    for name in sorted(groups - set(Group.objects.filter(name__in=groups).values_list("name", flat=True))):
        yield f"There is no group {name!r}, so nobody is in it."
    if rule.reviewer_group:
        members = count_reviewers(rule.reviewer_group)
        if members < rule.approvals:
            yield (
                f"The group {rule.reviewer_group} has {members or 'no'} active member{pluralize(members)}, "
                f"and a call needs {rule.approvals}, so held calls will wait."
            )


def groups_named(rule: Rule) -> set[str]:
    """Those in the form `"finance" in user.groups`."""
    found = tokens.Tokens(rule.when)
    named = [token for index, token in enumerate(found.all) if found.are(index + 1, "in", "user", ".", "groups")]
    return {tokens.text_in(token) for token in named if token.kind == "string"}


def tools_of(rule: Rule, *, most: int | None = None) -> list[ExuluTool]:
    return catalog.select().where(lambda each: matches(each.id, rule.tools))[:most]


def lacks(rule: Rule, tool: ExuluTool) -> list[str]:
    """The inputs that the rule reads, and that this tool doesn't have or has with another type."""
    wrong = [each for each in _readings(rule) if not _fits(each, tool)]
    return list(dict.fromkeys(tokens.written(each.path or ()) for each in wrong))


def unreadable(text: str, tools: Collection[ExuluTool]) -> str:
    """Why the expression can't be evaluated for any of these tools. With no tool yet, nothing is known against it."""
    for reading in expressions.compiled(text).readings:
        if reading.path and tools and not any(_fits(reading, tool) for tool in tools):
            return f"In the expression's {_place(text, reading)}: {_why_not(reading, reading.path, tools)}"
    return ""


def shape_at(tool: ExuluTool, path: Path) -> tuple[bool, Shape | None]:
    """Whether the tool has this input, and its shape. That is None inside an input that may hold anything."""
    shape = tool._parser.shape
    for step in path:
        inner = shape.item(0) if step == ITEM and shape.items else shape.field(step)
        if inner is None:
            is_free = any(not each.fields and each.is_open for each in shape.objects)
            return is_free or (step == ITEM and bool(shape.objects)), None
        shape = inner
    return True, shape


def _impossible_value(text: str, tools: Collection[ExuluTool]) -> str:
    """A rule about "usd" would never apply to an input that is "EUR" or "USD"."""
    found = tokens.Tokens(text)
    for reading in expressions.compiled(text).readings:
        if reading.path:
            choices = _only_choices(reading.path, tools)
            texts = found.texts_equated_with(reading.start, reading.end)
            slip = choices and slips.in_a_choice(tokens.written(reading.path), texts, choices)
            if slip:
                return slip
    return slips.in_a_choice("origin", found.texts_for("origin"), Origin.values)


def _only_choices(path: Path, tools: Iterable[ExuluTool]) -> set[str]:
    """It is empty if one of the tools takes any text there."""
    choices: set[str] = set()
    for tool in tools:
        exists, shape = shape_at(tool, path)
        if shape and shape.takes_only_choices:
            choices |= {choice for choice in shape.choices if isinstance(choice, str)}
        elif exists:
            return set()
    return choices


def _readings(rule: Rule) -> Iterator[Reading]:
    for name in EXPRESSIONS:
        text = getattr(rule, name)
        if text and not _of_expression(name, text):
            yield from (each for each in expressions.compiled(text).readings if each.path)


def _fits(reading: Reading, tool: ExuluTool) -> bool:
    exists, shape = shape_at(tool, reading.path or ())
    if shape is None or reading.expected not in _IN_WORDS:
        return exists
    if shape.takes_decimals:
        return reading.expected == "number"
    return reading.expected in shape.types or (reading.expected == "number" and shape.takes_numbers)


def _why_not(reading: Reading, path: Path, tools: Collection[ExuluTool]) -> str:
    read = tokens.written(path)
    shapes = [shape for tool in tools if (shape := shape_at(tool, path)[1])]
    if not shapes:
        return f"none of its tools has the input {read}. {_hint(path, tools)}".strip()
    if "array" in shapes[0].types:
        return f"{read} is a list. Compare its items, as in {read}.exists(item, ...)."
    advice = {"string": f" Write string({read}).", "number": f" Write double({read}), and 100.0 for 100."}
    if shapes[0].takes_numbers:
        advice["string"] = " Write a number without quotes."  # As text, "20" is more than "100".
    return (
        f"{read} is compared with {_IN_WORDS[reading.expected]}, which it never is.{advice.get(reading.expected, '')}"
    )


def _hint(path: Path, tools: Iterable[ExuluTool]) -> str:
    """The names at the place where the path goes astray."""
    for depth in reversed(range(len(path))):
        holders = [shape_at(tool, path[:depth])[1] for tool in tools]
        names = sorted({name for holder in holders if holder for name in holder.names})
        if names:
            nearest = difflib.get_close_matches(path[depth], names, n=1)
            if nearest:
                return f"Did you mean {tokens.written((*path[:depth], nearest[0]))}?"
            return f"{tokens.written(path[:depth])} has: {', '.join(names[:20])}."
    return ""


def _place(text: str, reading: Reading) -> str:
    lines = text[: reading.start].split("\n")
    return f"line {len(lines)}, column {len(lines[-1]) + 1}"


def _of_expression(name: str, text: str) -> str:
    try:
        gives = expressions.compiled(text).gives
    except expressions.BadExpression as error:
        return f"{error} {slips.advice(text[: expressions.MAX_CHARS])}".strip()
    kinds, example = _GIVES[name]
    if gives not in kinds:
        return f"It must {example}."
    return ""


def _of_names(rule: Rule, old: Rule | None, field: str) -> str:
    """A misspelt id would leave a tool without its rule."""
    names = getattr(rule, field)
    if len(names) > MAX_NAMES:
        return f"Name {MAX_NAMES} at most. A pattern such as erp_* stands for many."
    for name in names:
        if is_a_pattern(name) and not re.fullmatch(r"[\w*?\[\]!-]+", name):
            return f"{name[:100]!r} can match no id. A pattern looks like erp_*, and each is an item of its own."
    added = [name for name in names if not is_a_pattern(name) and name not in getattr(old, field, ())]
    if not added:
        return ""
    awaited: tuple[str, ...] = ()
    if field == "agents":
        kind, known = "agent", list(Agent.objects.values_list("pk", flat=True))
    else:
        kind, known = "tool", catalog.select().ids
        awaited = _prefixes_of_sources_without_tools()
    for name in added:
        if name not in known and not name.startswith(awaited):
            nearest = difflib.get_close_matches(name[:100], known, n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            return f"There is no {kind} {name[:100]!r}.{hint}"
    return ""


def _prefixes_of_sources_without_tools() -> tuple[str, ...]:
    with_tools = set(catalog.categories())
    return tuple(f"{name}_" for name in Source.objects.values_list("pk", flat=True) if name not in with_tools)


def _of_total(rule: Rule) -> dict[str, str]:
    if not rule.total_over:
        if rule.total_of or rule.total_by or rule.total_per:
            return {"total_over": "A total needs its limit."}
        return {}
    if not _is_a_limit(rule.total_over):
        return {"total_over": f"Give a number from 0 to {MAX_AMOUNT:,}, such as 500 or 99.50."}
    if not rule.total_per:
        return {"total_per": "Say whether the total is for an hour, a day or a month."}
    return {}


def _is_a_limit(text: str) -> bool:
    try:
        return 0 <= Decimal(text) <= MAX_AMOUNT
    except InvalidOperation:
        return False
