"""Slips that people make in a rule. Some compile, and the rule would then miss the calls that it was meant for."""

import difflib
import re
from collections.abc import Collection

from tools_app.agents.rules import tokens
from tools_app.agents.rules.tokens import Tokens

HOW_TO_WRITE_A_NUMBER = "Write a number as 1250.50, with no unit or comma."

_KNOWN = {"inputs", "user", "agent", "origin", "tool", "now", "in", "null"}
_WORDS = {"and": "&&", "or": "||", "not": "!"}


def in_a_number(text: str) -> str:
    """In much of the world, 1.500 is fifteen hundred. Whoever means one and a half has no need of the last zero."""
    if not re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{2}0", text):
        return ""
    return f"{text} can be read in two ways. Write {text.replace('.', '')} or {text.rstrip('0').rstrip('.')}."


def in_the_numbers(expression: str) -> str:
    found = Tokens(expression)
    for index, token in enumerate(found.all):
        if token.kind != "number":
            continue
        if found.are(index - 1, ",") and re.match(r"0[0-9]", token.text):  # CEL reads [1,000] as 1 and 0.
            return HOW_TO_WRITE_A_NUMBER
        slip = in_a_number(token.text)
        if slip:
            return slip
    return ""


def in_a_choice(name: str, texts: list[str], choices: Collection[str]) -> str:
    """`name` is compared with the `texts`, and can hold nothing but the `choices`."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    for text in texts:
        if text not in choices:
            nearest = difflib.get_close_matches(text.lower(), by_lower_case, n=1)
            if nearest:
                return f"{name} is never {text!r}. Did you mean {by_lower_case[nearest[0]]!r}?"
            return f"{name} is never {text!r}. It is one of: {', '.join(sorted(choices)[:20])}."
    return ""


def advice(expression: str) -> str:
    """What the author of an expression that doesn't compile may have meant."""
    found = Tokens(expression)
    variables = {token.text for index, token in enumerate(found.all) if found.names_a_loops_variable(index)}
    for index, token in enumerate(found.all):
        is_a_bare_name = token.kind == "name" and not found.are(index - 1, ".") and token.text not in _KNOWN | variables
        if token.text == "=":
            return "Compare with ==, !=, >= or <=."
        if token.text in ("“", "”", "„"):
            return 'Put text in straight quotes, as in "EUR".'
        if is_a_bare_name and token.text.lower() in _WORDS:
            return f"Write {_WORDS[token.text.lower()]} for “{token.text}”."
        if found[index - 1].kind == "number" and (is_a_bare_name or _is_a_comma_in_a_number(found, index)):
            return HOW_TO_WRITE_A_NUMBER
        if is_a_bare_name and not found.are(index + 1, "("):
            name = tokens.text_in(token)
            return f"If {name} is an input, write {tokens.written((name,))}. Text needs quotes."
    return ""


def _is_a_comma_in_a_number(found: Tokens, index: int) -> bool:
    return found.are(index, ",") and found[index + 1].kind == "number" and found[index - 2].text not in ("[", "(", ",")
