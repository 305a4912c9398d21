"""Scores tools for a query.

A term counts for more the fewer tools hold it, as in BM25, and for more in a tool's names than in its description.
Among tools that hold the same terms, the one whose names say least besides comes first. So "create an issue" finds
"Create an issue" before "Create an issue comment".
"""

import bisect
import itertools
import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

from tools_app.catalog.ranking import words
from tools_app.catalog.summaries import Summaries, Summary

MAX_QUERY_CHARS = 1000
MAX_QUERY_WORDS = 24
DESCRIPTION_CHARS = 2000  # The rest of a description isn't searched.
CLOSELY_READ = 300  # Only the best hits are compared with the query name by name.

# What a term is worth in each part of a tool. In the description, it nears that worth as it is repeated.
IN_NAME, IN_FIRST_SENTENCE, IN_TAG, IN_PARAMETER, IN_DESCRIPTION = 1.0, 0.85, 0.6, 0.6, 0.55
# What a term is worth that only resembles the query's.
SAME_ACTION, ALIKE, ABBREVIATED = 0.75, 0.65, 0.7
# What a tool gains, as a share of its score, if the query holds all of its name, if it does what the query's verb
# asks, if both are about one thing or both about several, and if the query names what its path ends in.
FOR_WHOLE_NAME, FOR_SAME_ACTION, FOR_SAME_NUMBER, FOR_SUBJECT = 1.0, 0.4, 0.15, 0.2

_PARAMETER = re.compile(r"\{[^{}]*\}")
_MARKUP = re.compile(r"<[^<>]*>|https?://\S+")
_SENTENCE_END = re.compile(r"[.!?](\s|$)|\n\s*\n")

Meanings = dict[str, float]  # The terms that can stand for one word of a query, each with its worth.


class _Entry(NamedTuple):
    summary: Summary
    names: tuple[tuple[str, ...], ...]  # The terms of its id, its title, its first sentence and its path.
    actions: tuple[str, ...]
    is_list: bool
    subject: tuple[str, ...]  # The terms of the last step of its path that is no parameter.


class Index:
    """The terms of one source's tools. It never changes, so threads can share it."""

    def __init__(self, tools: Summaries) -> None:
        self.tools = tools
        self.entries: dict[str, _Entry] = {}
        self.holders: dict[str, dict[str, float]] = defaultdict(dict)  # Term: tool's id: worth.
        for summary in tools:
            self._add(summary)
        self.holders = dict(self.holders)
        self._name_terms = sorted({term for each in self.entries.values() for name in each.names for term in name})

    def _add(self, tool: Summary) -> None:
        description = _MARKUP.sub(" ", tool.description[:DESCRIPTION_CHARS])
        first = _SENTENCE_END.split(description.strip(), maxsplit=1)[0][:200]
        path = tool.route.partition(" ")[2]
        texts = (tool.id.removeprefix(f"{tool.category}_"), tool.name[:100], first, _PARAMETER.sub(" ", path))
        own_id, title, sentence, places = names = [words.terms(text) for text in texts]
        counts = Counter(words.terms(description))
        damping = 0.5 + counts.total() / 60
        worths = {term: IN_DESCRIPTION * count / (count + damping) for term, count in counts.items()}
        worths |= dict.fromkeys(words.terms(path), IN_PARAMETER)
        worths |= dict.fromkeys(words.terms(" ".join(tool.tags)), IN_TAG)
        worths |= dict.fromkeys(sentence, IN_FIRST_SENTENCE)
        worths |= dict.fromkeys([*own_id, *title, *places, *words.terms(tool.category)], IN_NAME)
        actions = tuple(_actions(tool, [own_id, title, sentence]))
        worths |= dict.fromkeys(actions, IN_NAME)
        for term, worth in worths.items():
            self.holders[term][tool.id] = worth
        is_list = "list" in (*own_id, *title[:1], *sentence[:2]) or (
            tool.method == "GET" and words.is_plural(path.rpartition("/")[2])
        )
        subject = words.terms(_PARAMETER.sub("", path).rstrip("/.:").rpartition("/")[2]) or title
        distinct = tuple(sorted({tuple(sorted(set(name))) for name in names if name}))
        self.entries[tool.id] = _Entry(tool, distinct, actions, is_list, tuple(subject))

    def abbreviations(self, term: str) -> list[str]:
        """The terms in names that begin with this one, or with which it begins, as `repo` and `repository` do."""
        if len(term) < 3 or words.is_known(term):
            return []
        start = bisect.bisect_right(self._name_terms, term)
        longer = [each for each in self._name_terms[start : start + 5] if each.startswith(term)]
        return [*longer, *(term[:end] for end in range(3, len(term) - 1) if self._is_in_a_name(term[:end]))]

    def _is_in_a_name(self, term: str) -> bool:
        place = bisect.bisect_left(self._name_terms, term)
        return self._name_terms[place : place + 1] == [term]


def _actions(tool: Summary, names: Sequence[Sequence[str]]) -> set[str]:
    """What the tool does, by the verbs that begin its names, or else by its method. No word is in capitals."""
    verbs = {name[0] for name in names if name} - {tool.method.lower()}
    by_method = {"PATCH": "PUT"}.get(tool.method, tool.method)
    found = {words.action_of(verb) for verb in verbs} - {""}
    if tool.method == "GET":
        return found | {"GET"}
    return found or {by_method} - {""}


_indexes: dict[Hashable, Index] = {}
_building = threading.Lock()


def of(key: Hashable, tools: Summaries) -> Index:
    """The index of these tools. It is kept under `key` until they change."""
    index = _indexes.get(key)
    if index is None or index.tools != tools:
        with _building:  # Searches that come together wait for one index, and don't each build their own.
            index = _indexes.get(key)
            if index is None or index.tools != tools:
                index = _indexes[key] = Index(tools)
    return index


def ranked(query: str, parts: Sequence[tuple[Index, Collection[str]]]) -> Iterator[Summary]:
    """The tools that hold any of the query's terms, best first. Each part is an index and the ids to look at in it.

    No other tool has a say in the order, so the order tells nothing about them.
    """

    def entry_of(tool_id: str) -> _Entry:
        return next(index.entries[tool_id] for index, ids in parts if tool_id in ids)

    if any(query.strip() in ids for _, ids in parts):
        named = entry_of(query.strip()).summary
        return itertools.chain([named], (each for each in ranked(f"{query}?", parts) if each is not named))
    asked = words.of_query(query[:MAX_QUERY_CHARS])[:MAX_QUERY_WORDS]
    scores: dict[str, float] = defaultdict(float)
    all_meanings = _meanings(asked, [index for index, _ in parts])
    for meanings in all_meanings:
        worths = _worths(meanings, parts)
        rarity = _rarity(sum(worths.values()), among=sum(len(ids) for _, ids in parts))
        for tool_id, worth in worths.items():
            scores[tool_id] += worth * rarity
    best_first = sorted(sorted(scores), key=scores.__getitem__, reverse=True)
    understood = {term: max(each.get(term, 0) for each in all_meanings) for term in itertools.chain(*all_meanings)}
    request = _Request(understood, words.actions_asked(asked), is_for_several=words.asks_for_several(asked))
    closer = {it: scores[it] * request.closeness(entry_of(it)) for it in best_first[:CLOSELY_READ]}
    best_first[:CLOSELY_READ] = sorted(closer, key=lambda tool_id: (-closer[tool_id], len(tool_id), tool_id))
    return (entry_of(tool_id).summary for tool_id in best_first)


def _meanings(asked: Sequence[str], indexes: Sequence[Index]) -> list[Meanings]:
    found: dict[str, Meanings] = {}
    for place, word in enumerate(asked):
        if words.is_filler(word) and not all(map(words.is_filler, asked)):
            continue
        if len(found) == 1 and word in words.NEEDLESS_AFTER_A_VERB:
            continue
        term = words.stem(word)
        meanings = dict.fromkeys(words.alike(term), ALIKE)
        meanings |= {each: ABBREVIATED for index in indexes for each in index.abbreviations(term)}
        action = words.action_of(term)
        if action and not found:  # Later on, "open" or "list" is seldom the verb.
            meanings[action] = SAME_ACTION
        for start in range(max(place - 1, 0), min(place + 1, len(asked) - 1)):  # "log in" may be written "login".
            meanings[words.stem(asked[start] + asked[start + 1])] = 1.0
        found[term] = {**meanings, term: 1.0}
    return list(found.values())


def _worths(meanings: Meanings, parts: Sequence[tuple[Index, Collection[str]]]) -> dict[str, float]:
    """What one word of the query is worth in each tool that holds it."""
    best: dict[str, float] = {}
    for term, likeness in meanings.items():
        for index, ids in parts:
            for tool_id, worth in index.holders.get(term, {}).items():
                if tool_id in ids and worth * likeness > best.get(tool_id, 0):
                    best[tool_id] = worth * likeness
    return best


def _rarity(holding: float, *, among: int) -> float:
    return math.log(2 + (among - holding + 0.5) / (holding + 0.5))


class _Request:
    """What a query asks for as a whole."""

    def __init__(self, terms: Meanings, actions: dict[str, float], *, is_for_several: bool) -> None:
        self.actions, self.is_for_several = actions, is_for_several
        self.worths: Meanings = defaultdict(float, terms)
        for verb, action in words.verbs().items():
            self.worths[verb] = max(self.worths[verb], SAME_ACTION * actions.get(action, 0))

    def closeness(self, entry: _Entry) -> float:
        worth = self.worths.__getitem__
        shares = [sum(map(worth, name)) / len(name) for name in entry.names] or [0]
        whole_name = (max(shares) + sum(shares) / len(shares)) / 2
        same_action = max((self.actions.get(each, 0) for each in entry.actions), default=0)
        same_number = self.is_for_several == entry.is_list or "GET" not in self.actions
        subject = sum(map(worth, entry.subject)) / (len(entry.subject) or 1)
        for_names = FOR_WHOLE_NAME * whole_name + FOR_SUBJECT * subject
        return 1 + for_names + FOR_SAME_ACTION * same_action + FOR_SAME_NUMBER * same_number
