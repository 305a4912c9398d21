"""How two texts differ, word by word. A source writes both, so the work is bounded whatever they hold."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

MAX_STEPS = 100_000
CONTEXT_WORDS = 40


class Piece(NamedTuple):
    kind: Literal["same", "old", "new", "skipped"]
    text: str


class _Matcher(difflib.SequenceMatcher):  # type: ignore[type-arg]
    """Once its steps are spent it finds no more matches, so the rest shows as replaced. That is coarse, but true."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new, autojunk=False)
        self._old, self._counts, self._steps = old, Counter(new), MAX_STEPS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        if self._steps > 0:
            self._steps -= sum(1 + self._counts[word] for word in self._old[alo:ahi])
        if self._steps > 0:
            return super().find_longest_match(alo, ahi, blo, bhi)
        return difflib.Match(alo, blo, 0)


def between(old: str, new: str) -> list[Piece]:
    """Every word that differs is there. Only the middle of a long stretch that is the same is skipped."""
    before, after = (re.findall(r"\s*\S+|\s+", text) for text in (old, new))
    start = _in_common(before, after)
    end = _in_common(before[start:][::-1], after[start:][::-1])
    was, now = before[start : len(before) - end], after[start : len(after) - end]
    pieces = list(_same(before[:start]))
    for tag, old_from, old_to, new_from, new_to in _Matcher(was, now).get_opcodes():
        if tag == "equal":
            pieces += _same(was[old_from:old_to])
        else:
            pieces += [Piece("old", "".join(was[old_from:old_to])), Piece("new", "".join(now[new_from:new_to]))]
    pieces += _same(before[len(before) - end :])
    return [piece for piece in pieces if piece.text]


def _in_common(one: list[str], other: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _same(words: list[str]) -> Iterator[Piece]:
    if len(words) > 3 * CONTEXT_WORDS:
        yield Piece("same", "".join(words[:CONTEXT_WORDS]))
        yield Piece("skipped", f"{len(words) - 2 * CONTEXT_WORDS} unchanged words")
        words = words[-CONTEXT_WORDS:]
    yield Piece("same", "".join(words))
