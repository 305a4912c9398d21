"""Finds the places in a CEL expression where it reads an input, and what it compares each with.

The CEL library gives no access to an expression's tree, so this reads its tokens.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

ITEM = "[]"  # In a path, this stands for any item of a list.
Path = tuple[str, ...]
EACH = "each "  # Before an expected type, this says that it is for the items of a list.

_TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | //[^\n]* )
    | (?P<string>
          (?:[rR][bB]?|[bB][rR]) (?P<raw>"{3}|'{3}|["']) .*? (?P=raw)
        | [bB]? (?P<quote>"{3}|'{3}|["']) (?:\\.|[^\\])*? (?P=quote)
      )
    | (?P<number> 0[xX][0-9a-fA-F]+[uU]? | \d*\.?\d+(?:[eE][-+]?\d+)?[uU]? )
    | (?P<boolean> (?:true|false)\b )
    | (?P<name> [A-Za-z_]\w* | `[^`]*` )
    | (?P<sign> == | != | <= | >= | && | \|\| | . )
    """,
    re.VERBOSE | re.DOTALL,
)
LITERALS = ("string", "number", "boolean")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_BEFORE_A_COMPARISON = ("", "(", ",", "&&", "||")
_AFTER_A_COMPARISON = ("", ")", "&&", "||", "?")
_PLAIN_TEXT = re.compile(r"""("|')[^"'\\]*\1""")
_LOOPS = ("all", "exists", "exists_one", "map", "filter")


@dataclass(frozen=True)
class Token:
    kind: str = "end"
    text: str = ""
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class Reading:
    """One place where an expression reads an input, or a variable of a loop."""

    start: int
    end: int
    path: Path | None  # It is None for a variable whose list isn't simply an input.
    # The JSON type of what it is compared with, if that is known. Inside `double()` it is "numeral".
    expected: str
    function: str  # The function whose only argument it is, if any.


class Tokens:
    def __init__(self, expression: str) -> None:
        found = (Token(str(it.lastgroup), it[0], it.start(), it.end()) for it in _TOKEN.finditer(expression))
        self.all = [token for token in found if token.kind != "blank"]

    def __getitem__(self, index: int) -> Token:
        if 0 <= index < len(self.all):
            return self.all[index]
        return Token()

    def are(self, index: int, *texts: str) -> bool:
        return all(self[index + offset].text == text for offset, text in enumerate(texts))

    def readings(self) -> Iterator[Reading]:
        roots: dict[str, Path | None] = {"inputs": ()}
        paths_by_end: dict[int, Path | None] = {}
        for index, token in enumerate(self.all):
            if token.kind != "name" or self.are(index - 1, "."):
                continue
            if self.names_a_loops_variable(index):
                roots[token.text] = _longer(paths_by_end.get(index - 3), (ITEM,))
            elif token.text in roots and not self.are(index + 1, "("):
                steps, end = self._steps(index + 1)
                paths_by_end[end] = _longer(roots[token.text], steps)
                function = self._function_around(index, end)
                expected = "numeral" if function == "double" else self._compared_with(index, end)
                yield Reading(token.start, self[end - 1].end, paths_by_end[end], expected, function)

    def texts_equated_with(self, start: int, end: int) -> list[str]:
        """The plain texts that `==`, `!=` or `in [...]` compares with what stands between these two characters."""
        first = next(index for index, token in enumerate(self.all) if token.start == start)
        last = next(index for index, token in enumerate(self.all) if token.end == end)
        places = []
        if self._is_an_equation(first, last + 1, last + 2):
            places.append(last + 2)
        elif self._is_an_equation(first - 2, first - 1, last):
            places.append(first - 2)
        elif self[first - 1].text in _BEFORE_A_COMPARISON and self.are(last + 1, "in", "["):
            place = last + 3
            while self[place - 1].text != "]" and self[place + 1].text in (",", "]"):
                places.append(place)
                place += 2
        return [text_in(self[place]) for place in places if _PLAIN_TEXT.fullmatch(self[place].text)]

    def texts_for(self, *name: str) -> list[str]:
        """The plain texts that are equated with a name, such as `"tool", ".", "id"`."""
        texts = []
        for index, token in enumerate(self.all):
            if self.are(index, *name):
                texts += self.texts_equated_with(token.start, self[index + len(name) - 1].end)
        return texts

    def _is_an_equation(self, first: int, sign: int, last: int) -> bool:
        """Whether these tokens are all of one, with no sum or call that goes on at either end."""
        is_whole = self[first - 1].text in _BEFORE_A_COMPARISON and self[last + 1].text in _AFTER_A_COMPARISON
        return is_whole and self[sign].text in ("==", "!=")

    def names_a_loops_variable(self, index: int) -> bool:
        """As the `x` does in `.all(x, ...)`."""
        return self[index - 2].text in _LOOPS and self.are(index - 3, ".") and self.are(index + 1, ",")

    def _steps(self, index: int) -> tuple[Path, int]:
        """The names in `.body["line-items"][0]`, and the index of the token after them."""
        steps = []
        while True:
            inner = self[index + 1]
            is_an_index = self.are(index, "[", inner.text, "]")
            if self.are(index, ".") and inner.kind == "name" and not self.are(index + 2, "("):
                steps.append(text_in(inner))
                index += 2
            elif is_an_index and inner.kind == "number":
                steps.append(ITEM)
                index += 3
            elif is_an_index and inner.kind == "string":
                steps.append(text_in(inner))
                index += 3
            else:
                return tuple(steps), index

    def _function_around(self, start: int, end: int) -> str:
        is_alone = self.are(start - 1, "(") and self.are(end, ")")
        if is_alone and self[start - 2].kind == "name" and not self.are(start - 3, "."):
            return self[start - 2].text
        return ""

    def _compared_with(self, start: int, end: int) -> str:
        while self._is_in_plain_brackets(start, end):
            start, end = start - 1, end + 1
        if self[end].text in _COMPARISONS:
            return self._type_at(end + 1)
        if self.are(end, "in", "["):
            return self._type_at(end + 2)
        if self.are(end, "in", "user", ".", "groups"):
            return "string"
        if self[end].text in (".", "["):
            return ""
        before = self._type_before(start - 1)
        if self[start - 1].text in _COMPARISONS:
            return before
        if self.are(start - 1, "in") and before:
            return EACH + before
        return ""

    def _is_in_plain_brackets(self, start: int, end: int) -> bool:
        """Those of a function don't count."""
        return self.are(start - 1, "(") and self.are(end, ")") and self[start - 2].kind != "name"

    def _type_before(self, index: int) -> str:
        """The type of the literal, or of the user's attribute, that ends here."""
        if self.are(index - 3, "user", "."):
            return self._type_at(index - 3)
        if self[index - 1].kind in LITERALS:
            return self[index - 1].kind
        return ""

    def _type_at(self, index: int) -> str:
        """The type of the literal, or of the user's attribute, that begins here."""
        if self.are(index, "-"):
            return "number"
        if self[index].kind in LITERALS and not self.are(index + 1, "."):
            return self[index].kind
        if self.are(index, "user", ".") and self[index + 2].text != "groups" and not self.are(index + 3, "."):
            return "string"
        return ""


def _longer(path: Path | None, steps: Path) -> Path | None:
    if path is None:
        return None
    return (*path, *steps)


def text_in(token: Token) -> str:
    """A name, or the text between a string's quotes."""
    if token.kind == "name":
        return token.text.strip("`")
    try:
        return str(json.loads(token.text))
    except ValueError:
        quote = token.text[-1]
        return token.text.strip(quote)


def written(path: Path, root: str = "inputs") -> str:
    """The path as CEL."""
    text = root
    for step in path:
        if step == ITEM:
            text += "[0]"
        elif re.fullmatch(r"(?!(in|null|true|false)$)[A-Za-z_]\w*", step, re.ASCII):
            text += f".{step}"
        else:
            text += f"[{quoted(step)}]"
    return text


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
