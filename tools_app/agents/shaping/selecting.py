"""JMESPath expressions: what is wrong with one, and which fields it only consults."""

from collections.abc import Iterator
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
        return f"{error.msg.rstrip('.')}, at character {error.lex_position + 1}."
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


def consulted(expression: str) -> set[str]:
    """The names of the fields that it filters or sorts by, casefolded."""
    conditions = []
    for node in _nodes(jmespath.compile(expression).parsed):
        if node["type"] == "filter_projection":
            conditions.append(node["children"][2])
        elif node["type"] == "function_expression" and node["value"].endswith("_by"):
            conditions.append(node["children"][1])
    return {node["value"].casefold() for each in conditions for node in _nodes(each) if node["type"] == "field"}


def _nodes(node: Any) -> Iterator[Node]:
    if isinstance(node, dict):  # A slice's children are numbers.
        yield node
        for child in node["children"]:
            yield from _nodes(child)
