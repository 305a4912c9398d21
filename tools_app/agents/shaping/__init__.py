"""The setting `result` of an agent's tool: what is kept of all that the tool gives, and how much a model is shown."""

import re
import traceback
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jmespath

from tools_app.agents.shaping import redacting, selecting
from tools_app.agents.shaping.document import Document, Withheld
from tools_app.definition import plain_json

KEYS = ("select", "hide", "redact", "max_chars")
MAX_HIDDEN, MAX_NAME_CHARS = 200, 200
LEFT_OUT = "(withheld by the tool's settings)"

# Where JSON, markup or a Python object begins.
_DATA = re.compile(r"""\{|\[\s{0,20}[\[{("']|<[A-Za-z?!]|\b\w{1,64}+\(\w{1,64}+=""")
# What shows that a name is a pattern, a list, a path in another notation, or in quotes.
_NO_NAME = re.compile(r"""[*,;"{}]|\[\d*\]|\.\.|\A(\$\.|[./'\[])|\.\Z""")
# An error has another shape than a result, so `select` doesn't fit it. These fields say what went wrong.
_OF_AN_ERROR = frozenset(
    ("error", "errors", "message", "msg", "detail", "title", "code", "reason", "error_description", "loc", "field")
)


@dataclass(frozen=True)
class Shaping:
    select: str = ""
    hide: frozenset[str] = frozenset()  # They are casefolded.
    redact: frozenset[str] = frozenset()

    @classmethod
    def of(cls, setting: dict[str, Any]) -> "Shaping | None":
        """None if the setting, which must have no `problems`, removes nothing."""
        hide = frozenset(name.casefold() for name in setting.get("hide", ()))
        shaping = cls(setting.get("select", ""), hide, frozenset(setting.get("redact", ())))
        if shaping.needs_json or shaping.redact:
            return shaping
        return None

    @property
    def needs_json(self) -> bool:
        return bool(self.select or self.hide)

    def result(self, text: str) -> str:
        """Raises `Withheld`."""
        if self.needs_json and text.strip():
            text = self._reduced(Document(text))
        return self.redacted(text)

    def redacted(self, text: str) -> str:
        return redacting.redacted(text, self.redact)

    def _reduced(self, document: Document) -> str:
        try:
            if self.select:
                # Fields are hidden first, so that `*` can't pass one on without its name. A filter may still read them.
                document.hide(self.hide - selecting.consulted(self.select, self.hide))
                document.value = self._selected(document.value)
            document.hide(self.hide)
            return document.text()
        except RecursionError:
            raise Withheld("is nested too deeply") from None

    def _selected(self, value: Any) -> Any:
        try:
            return jmespath.search(self.select, value)
        except (ValueError, TypeError, ArithmeticError):  # Their messages quote the value.
            raise Withheld("doesn't fit the expression that selects from it") from None

    def message(self, text: str) -> str:
        """An error's message or a log line. It ends where data begins that can't be shaped, or at a hidden name."""
        if not self.needs_json:
            return self.redacted(text)
        words, data = text, ""
        found = _DATA.search(text)
        if found:
            words, data = text[: found.start()], self._data_of_an_error(text[found.start() :])
        named = self._hidden_name_in(words)
        if named:
            return self.redacted(f"{words[: named.end()]} {LEFT_OUT}")
        return self.redacted(words) + self.redacted(data)

    def _data_of_an_error(self, text: str) -> str:
        try:
            document = Document(text)
            document.hide(self.hide)
            if self.select:
                document.value = _explanation(document.value)
            return document.text()
        except (Withheld, RecursionError):
            return LEFT_OUT

    def headers(self, headers: dict[str, str]) -> dict[str, str]:
        """Those of a source's reply, less any that names a hidden field, as a link's query may."""
        return {name: value for name, value in headers.items() if not self._hidden_name_in(f"{name} {value}")}

    def _hidden_name_in(self, text: str) -> re.Match[str] | None:
        if not self.hide:
            return None
        return self._hidden_names.search(text)

    @cached_property
    def _hidden_names(self) -> re.Pattern[str]:
        names = "|".join(re.escape(name.rpartition(".")[2] or name).replace("_", "[-_]") for name in self.hide)
        return re.compile(rf"(?<![^\W_])(?:{names})(?![^\W_])", re.IGNORECASE)

    def traceback(self, error: BaseException) -> str:
        """An exception's message may quote any value without its name. So where fields are removed, it is left out."""
        if not self.needs_json:
            return "".join(traceback.format_exception(error))
        chain: list[BaseException] = []
        cause: BaseException | None = error
        while cause is not None and cause not in chain:
            chain.insert(0, cause)
            cause = cause.__cause__ or cause.__context__
        return "\n".join(map(_without_its_message, chain))


def _without_its_message(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}: {LEFT_OUT}\n"


def _explanation(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _explanation(each) for key, each in value.items() if key.casefold() in _OF_AN_ERROR}
    if isinstance(value, list):
        return list(map(_explanation, value))
    if isinstance(value, str):
        found = _DATA.search(value)
        if found:
            return value[: found.start()] + LEFT_OUT
    return value


def problems(setting: object) -> dict[str, str]:
    """A sentence for each key that is wrong. One about the setting as a whole has the empty key."""
    if not isinstance(setting, dict) or not setting.keys() <= set(KEYS) or not plain_json.is_plain(setting):
        return {"": f"It takes {', '.join(KEYS)}, with no NUL character."}
    checks = {"select": _of_select, "hide": _of_hide, "redact": _of_redact, "max_chars": _of_max_chars}
    found = {key: checks[key](value) for key, value in setting.items()}
    if not any(found.values()):
        found["select"] = _of_select_with_hide(Shaping.of(setting))
    return {key: problem for key, problem in found.items() if problem}


def _of_select_with_hide(shaping: Shaping | None) -> str:
    passed_on = shaping and shaping.select and selecting.passed_on(shaping.select, shaping.hide)
    if not passed_on:
        return ""
    return (
        f"This could pass on the hidden field {passed_on[0]}, since it filters or sorts by it. "
        "Select the fields to keep by their names, and then you needn't hide that one."
    )


def _of_select(expression: object) -> str:
    problem = "It must be text."
    if isinstance(expression, str):
        problem = selecting.problem(expression)
    return problem and f"This isn't valid JMESPath. {problem}"


def _of_hide(names: object) -> str:
    if not isinstance(names, list) or len(names) > MAX_HIDDEN:
        return f"This must be a list of up to {MAX_HIDDEN} names."
    for name in names:
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_CHARS or name != name.strip() or "\n" in name:
            return f"A name has 1 to {MAX_NAME_CHARS} characters on one line, and no spaces around it."
        if _NO_NAME.search(name):
            return f"{name!r} would hide nothing. Give one field's name, such as ssn or customer.ssn."
    return ""


def _of_redact(kinds: object) -> str:
    if not isinstance(kinds, list) or not all(kind in list(redacting.KINDS) for kind in kinds):
        return f"This must be a list of some of {', '.join(redacting.KINDS)}."
    return ""


def _of_max_chars(count: object) -> str:
    if type(count) is not int or count < 1:
        return "This must be a whole number from 1 up."
    return ""


def in_words(setting: dict[str, Any]) -> dict[str, str]:
    """A label and a text for each key, as the history shows them."""
    longest = ""
    if "max_chars" in setting:
        longest = f"{setting['max_chars']:,} characters"
    return {
        "Selection from the result": setting.get("select", ""),
        "Hidden fields of the result": ", ".join(setting.get("hide", ())),
        "Redacted in the result": ", ".join(redacting.KINDS.get(kind, kind) for kind in setting.get("redact", ())),
        "Longest result for the model": longest,
    }
