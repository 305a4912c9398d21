"""Text as the terms that a search compares: `listPullRequests` and "listing pull requests" give the same three."""

import functools
import re
import unicodedata
from collections.abc import Sequence

_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # These scripts have no spaces, so each character is a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_BRITISH = re.compile(r"(?<=\w{3})is(?=(e|es|ed|ing|ation|ations)$)")

_FILLERS = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been by can could did do does for from given has have i if in into is
        it its need of on or please s should so some someone something specified that the their them there these this
        those to us via want was we were whether will with would you your""",
    )
)
NEEDLESS_AFTER_A_VERB = ("new", "all", "every", "existing", "specific", "particular")  # As in "open a new issue".

# Words that people and APIs use for the same thing. Each line is about software in general, and about no one product.
_ACTIONS = {
    "GET": "get read show view see fetch retrieve list look return check download what which who how when where",
    "POST": "create add new make open start post submit generate register write insert publish",
    "PUT": "update edit change modify patch replace set rename move close reopen",
    "DELETE": "delete remove destroy erase drop revoke",
}
_ALIKE = (
    "search find query lookup",
    "cancel stop abort terminate",
    "run execute trigger invoke dispatch launch",
    "copy duplicate clone",
    "upload attach",
    "subscribe subscription",
    "send email mail",
    "enable activate",
    "disable deactivate",
    "me my own current authenticated",
    "user person people",
    "image picture photo",
    "folder directory",
    "file document",
    "latest last recent newest",
    "settings configuration preferences",
    "webhook hook",
)
_SPELLED_OUT = {
    "pr": "pull request",
    "prs": "pull requests",
    "mr": "merge request",
    "db": "database",
    "vm": "virtual machine",
    "who am i": "get current user",
    "whoami": "get current user",
    "look up": "get",
    "details of": "get",
    "information about": "get",
    "set up": "create",
}
_PHRASE = re.compile(rf"\b({'|'.join(_SPELLED_OUT)})\b")
_IRREGULAR = {"children": "child", "indices": "index", "sent": "send", "made": "make", "paid": "pay", "ran": "run"}


def split(text: str) -> list[str]:
    """The words in small letters and without accents, with identifiers and paths taken apart."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return _WORD.findall(_CASE_CHANGE.sub(" ", text).casefold())


def of_query(query: str) -> list[str]:
    """Its words, with short forms and idioms as an API would put them. A short form stays too, as an API may use it."""

    def spelled_out(found: re.Match[str]) -> str:
        if " " in found[0]:
            return _SPELLED_OUT[found[0]]
        return f"{_SPELLED_OUT[found[0]]} {found[0]}"

    return _PHRASE.sub(spelled_out, " ".join(split(query))).split()


def terms(text: str) -> list[str]:
    return [stem(word) for word in split(text) if not is_filler(word)]


def is_filler(word: str) -> bool:
    return word in _FILLERS


@functools.lru_cache(maxsize=2**15)
def stem(word: str) -> str:
    """Each call makes a stemmer of its own, because threads can't share one."""
    import snowballstemmer  # It loads thirty languages, which a process that never searches can do without.

    return str(snowballstemmer.stemmer("english").stemWord(_BRITISH.sub("iz", _IRREGULAR.get(word, word))[:50]))


def action_of(term: str) -> str:
    """The HTTP method that stands for what this term asks to be done, or ""."""
    return verbs().get(term, "")


def actions_asked(query: Sequence[str]) -> dict[str, float]:
    """How well each method suits a query. A verb that we don't know, as in "refund an order", changes something."""
    start = next((place for place, word in enumerate(query) if not is_filler(word)), 0)
    verb, after = (*query[start : start + 2], "", "")[:2]
    action = action_of(stem(verb))
    if action:
        return {action: 1}
    if "search" in alike(stem(verb)):
        return {"GET": 1}
    if verb in ("upload", "attach", "send"):
        return {"POST": 1, "PUT": 0.6}
    if after in ("a", "an", "the", "my", "this", "on", "to", "someone") and not is_plural(verb):
        return {"POST": 1, "PUT": 0.6, "DELETE": 0.4}
    if asks_for_several(query) or after == "of":
        return {"GET": 1}
    return {"GET": 0.5, "POST": 0.5}


def asks_for_several(query: Sequence[str]) -> bool:
    return any(word in ("list", "all", "every") or is_plural(word) for word in query)


def is_plural(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us", "is")) and not is_filler(word)


def is_known(term: str) -> bool:
    return term in verbs() or term in _groups()


def alike(term: str) -> frozenset[str]:
    return _groups().get(term, frozenset())


@functools.cache
def verbs() -> dict[str, str]:
    """The terms that ask for an action, each with its HTTP method."""
    return {term: method for method, line in _ACTIONS.items() for term in terms(line)}


@functools.cache
def _groups() -> dict[str, frozenset[str]]:
    return {term: frozenset(terms(line)) for line in _ALIKE for term in terms(line)}
