"""The manual's table of error codes, held against the source."""

import ast
import importlib
import re
from collections import defaultdict

from tests.support.docs import table
from tests.support.environment import CHECKOUT
from tools_app.chat.model import assistant
from tools_app.definition.errors import Refusal, ToolError

# These are raised as refusals, but always caught, and stored as the error of a call or a reply.
NEVER_SENT = {"repeated": "call", "tool_changed": "call", "interrupted": "reply"}
# The first argument of these is a code.
MAKERS = {"states.failure": "call", "endings.failed": "call", "failed": "call", "TurnFailed": "reply"}


def text_of(node):
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return None


def of_an_error(kind, code=None):
    """The code and its place, if `kind` is one of our errors."""
    if not isinstance(kind, type):
        return
    if issubclass(kind, Refusal):
        code = code or kind.code
        yield code, NEVER_SENT.get(code, str(kind.status))
    if issubclass(kind, ToolError):
        yield kind.code, "call"


def of_a_node(node, module):
    match node:
        case ast.ClassDef(name=name):
            yield from of_an_error(getattr(module, name, None))
        case ast.Call(func=function, args=[first, *_]) if ast.unparse(function) in MAKERS and text_of(first):
            yield text_of(first), MAKERS[ast.unparse(function)]
        case ast.Call(func=function, keywords=keywords):
            for code in [text_of(each.value) for each in keywords if each.arg == "code"]:
                yield from of_an_error(resolve(function, module), code)
        case ast.Assign(targets=[ast.Attribute(attr="error")], value=ast.Dict(values=[code, *_])) if text_of(code):
            yield text_of(code), "reply"


def resolve(name, module):
    found = module
    for part in ast.unparse(name).split("."):
        found = getattr(found, part, None)
    return found


def places_in_the_source():
    places = defaultdict(set, {code: {"reply"} for code, _ in assistant._ADVICE.values()})
    places["not_allowed"].add("call")  # The gate puts it in place of `not_found`.
    for path in (CHECKOUT / "tools_app").rglob("*.py"):
        source = path.read_text()
        if "migrations" in path.parts or not re.search(r"\bcode\b|[fF]ail", source):
            continue
        name = ".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__init__")
        module = importlib.import_module(name)
        for node in ast.walk(ast.parse(source)):
            for code, place in of_a_node(node, module):
                places[code].add(place)
    return dict(places)


def test_the_manual_lists_every_error_code_with_its_status_and_no_other():
    rows = table("docs/reference/errors.md")

    printed = {code: set(where.split(", ")) for codes, where, _ in rows for code in re.findall(r"`(\w+)`", codes)}

    assert printed == places_in_the_source()
