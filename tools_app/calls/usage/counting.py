"""Counts what leaves no call behind, as it happens: refusals, and the tokens of agents' models."""

import contextlib
import functools
from collections import defaultdict
from typing import TYPE_CHECKING

from tools_app import catalog
from tools_app.calls.usage import ledger
from tools_app.calls.usage.ledger import Figure, Figures, Place
from tools_app.definition.errors import InvalidInputs, Refusal
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent
from tools_app.models.usage import MAX_KEY_CHARS, UNDECLARED, WHOLE, Measure
from tools_app.runtime import database

if TYPE_CHECKING:
    from pydantic_ai.usage import RequestUsage

MAX_DEPTH = 4  # A recursive schema declares fields without end.


def count_refusal(refusal: Refusal, agent_id: str, tool_id: str) -> None:
    """Names that mean nothing here are the caller's text, so they are counted together."""
    tool = catalog.find(tool_id) if tool_id else None
    if not tool:
        tool_id = ""
    if not Agent.objects.filter(pk=agent_id).exists():
        agent_id = ""
    place = Place(Measure.REFUSAL, ledger.today(), tool_id, agent_id, refusal.code)
    figures: Figures = defaultdict(Figure)
    figures[place].add()
    if tool and isinstance(refusal, InvalidInputs):
        for name in {_declared(tool, error["field"]) for error in refusal.errors}:
            figures[place._replace(measure=Measure.FIELD, key=name)].add()
    # Inside a caller's transaction, the rows' locks would hold up everybody else's refusals.
    database.after_commit(functools.partial(_add, figures))


def count_tokens(agent_id: str, usage: "RequestUsage") -> None:
    figures: Figures = defaultdict(Figure)
    for kind, tokens in ("input", usage.input_tokens), ("output", usage.output_tokens):
        figures[Place(Measure.TOKENS, ledger.today(), "", agent_id, kind)].add(amount=max(tokens, 0))
    _add(figures)


def _add(figures: Figures) -> None:
    with contextlib.suppress(*database.UNAVAILABLE):
        ledger.add(figures)


def _declared(tool: ExuluTool, field: str) -> str:
    """The nearest input that can have a description of its own. For `lines.3.sku` that is `lines`."""
    steps = field.split(".")[:MAX_DEPTH]
    while steps:
        name = ".".join(steps)
        if tool._parser.place_of(name):
            return name[:MAX_KEY_CHARS]
        steps.pop()
    if field == "inputs":
        return WHOLE
    return UNDECLARED
