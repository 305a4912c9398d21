"""The admin's search for tools. A hit holds all the words, and hits come in the order that a model would get.

A model's search also gives tools that hold only some of the words. Those would be wrong in a list that can be switched
on as a whole.
"""

import re
from collections.abc import Collection, Hashable, Mapping

from tools_app.catalog.ranking import index
from tools_app.catalog.summaries import Summaries, Summary

NEAREST = 10


def best_first(words: str, tools: list[Summary], groups: Mapping[Hashable, Summaries]) -> list[Summary]:
    """`groups` hold the tools, each under the key of its index. If none has all the words, the nearest are given."""
    wanted = words.casefold().split()
    hits = [tool for tool in tools if _holds(tool, wanted)]
    if hits:
        places = {tool.id: place for place, tool in enumerate(_ranked(words, {each.id for each in hits}, groups))}
        return sorted(hits, key=lambda tool: places.get(tool.id, len(places)))
    if len(wanted) > 1:
        return _ranked(words, {each.id for each in tools}, groups)[:NEAREST]
    return []


def _ranked(words: str, ids: Collection[str], groups: Mapping[Hashable, Summaries]) -> list[Summary]:
    parts, left = [], set(ids)
    for key, group in groups.items():
        own = left.intersection(tool.id for tool in group)
        if own:
            parts.append((index.of(key, group), own))
            left -= own
    return list(index.ranked(words, parts))


def _holds(tool: Summary, wanted: list[str]) -> bool:
    text = " ".join([tool.id, tool.name, tool.category, tool.route, *tool.tags, tool.description])
    folded = text.casefold()
    return all(word in folded for word in wanted) and all(_begins_a_word(word, text) for word in wanted)


def _begins_a_word(word: str, text: str) -> bool:
    """So "get" finds getIssue and repos_get, but not widget. Some other scripts put no spaces between words."""
    if not (word[0].isascii() and word[0].isalpha()):
        return True
    start = re.compile(rf"(?<![a-z]){re.escape(word)}")
    return bool(start.search(text.casefold()) or start.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()))
