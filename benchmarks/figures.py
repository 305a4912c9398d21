from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One measurement, and its bound if it has one. A bound leaves room for noise, so breaking it is a regression."""

    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def __str__(self) -> str:
        bounds = {"at most": self.at_most, "at least": self.at_least}
        target = ", ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
        verdict = f"bound: {target}, {'kept' if self.is_met else 'BROKEN'}" if target else ""
        return f"{self.name:<58}{round(self.value, 1 if self.unit else 2):>8g} {self.unit:<8} {verdict}".rstrip()


def expect(seen: object, wanted: object) -> None:
    """A wrong reply ends the benchmark: its figures would mean nothing."""
    if seen != wanted:
        raise AssertionError(f"Expected {wanted!r}, but got {seen!r}.")
