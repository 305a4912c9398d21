"""JMESPath expressions: what is wrong with one, and which fields it only consults."""

from collections.abc import Iterable, Iterator
from typing import Any

import jmespath
from jmespath import exceptions, functions

MAX_CHARS = 10_000

Node = dict[str, Any]


def problem(expression: str) -> str:
    """The library notices a wrong function only when it is called, which would be after the tool has run."""
    if len(expression) > MAX_CHARS:
        return f"It is longer than {MAX_CHARS:,} characters."
    try:
        nodes = list(_nodes(jmespath.compile(expression).parsed))
    except exceptions.IncompleteExpressionError:
        return "It ends too early."
    except exceptions.LexerError as error:
        return f"{error.message}, at character {error.lexer_position + 1}."
    except exceptions.ParseError as error:
        if error.lex_position >= len(expression):
            return "It ends too early."
        return f"“{error.token_value}” doesn't belong at character {error.lex_position + 1}."
    except (ValueError, RecursionError):
        return "It can't be read."
    return next(filter(None, map(_problem_of, nodes)), "")


def _problem_of(node: Node) -> str:
    if node["type"] == "slice" and node["children"][2] == 0:
        return "A slice's step can't be 0."
    if node["type"] != "function_expression":
        return ""
    name, given = node["value"], len(node["children"])
    known: dict[str, Any] = functions.Functions.FUNCTION_TABLE
    if name not in known:
        return f"There is no function {name}()."
    signature = known[name]["signature"]
    if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
        return f"The number of arguments of {name}() is {len(signature)}, and not {given}."
    return ""


def consulted(expression: str, hidden: frozenset[str]) -> frozenset[str]:
    """Those of the `hidden` names, which are casefolded, that it filters or sorts by."""
    nodes = list(_nodes(jmespath.compile(expression).parsed))
    named = _fields(nodes)
    in_conditions = _fields(each for node in nodes for each in _nodes(_condition_of(node)))
    paths = {name: name.split(".") for name in hidden}
    return frozenset(name for name, path in paths.items() if path[-1] in in_conditions and named.issuperset(path))


def passed_on(expression: str, hidden: frozenset[str]) -> list[str]:
    """Those that it consults, and could also give without the names by which they would be hidden afterwards."""
    giving = list(_outside_conditions(jmespath.compile(expression).parsed))
    found = sorted(consulted(expression, hidden))
    if any(map(_drops_names, giving)):
        return found
    return [name for name in found if _fields(giving).intersection(name.split("."))]


def _drops_names(node: Node) -> bool:
    kind: str = node["type"]
    return kind == "value_projection" or (kind, node.get("value")) == ("function_expression", "values")


def _condition_of(node: Node) -> Any:
    """The part that a filter or a sort goes by, or None."""
    if node["type"] == "filter_projection":
        return node["children"][2]
    if node["type"] == "function_expression" and node["value"].endswith("_by"):
        return node["children"][1]
    return None


def _fields(nodes: Iterable[Node]) -> set[str]:
    return {node["value"].casefold() for node in nodes if node["type"] == "field"}


def _outside_conditions(node: Any) -> Iterator[Node]:
    if isinstance(node, dict):
        yield node
        for child in node["children"]:
            if child is not _condition_of(node):
                yield from _outside_conditions(child)


def _nodes(node: Any) -> Iterator[Node]:
    if isinstance(node, dict):  # A slice's children are numbers.
        yield node
        for child in node["children"]:
            yield from _nodes(child)
