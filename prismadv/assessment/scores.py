"""How well decisions on batches agree with what the task did."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from operator import add
from typing import Self


@dataclass(frozen=True)
class Counts:
    passed: int = 0
    false_alarms: int = 0
    rejected: int = 0
    missed: int = 0

    @classmethod
    def of(cls, decisions: Iterable[tuple[bool, bool]]) -> Self:
        """Each pair says whether the batch was rejected, and whether it was harmful."""
        pairs = Counter(decisions)
        return cls(pairs[False, False], pairs[True, False], pairs[True, True], pairs[False, True])

    def __add__(self, other: Self) -> "Counts":
        return Counts(*map(add, astuple(self), astuple(other)))

    @property
    def errors(self) -> int:
        return self.false_alarms + self.missed

    @property
    def f1_safe(self) -> float:
        return self._f1(self.passed)

    @property
    def f1_erroneous(self) -> float:
        return self._f1(self.rejected)

    @property
    def macro_f1(self) -> float:
        return (self.f1_safe + self.f1_erroneous) / 2

    def _f1(self, hits: int) -> float:
        """In percent. A class that neither occurs nor is predicted is scored in full."""
        return 200 * hits / (2 * hits + self.errors) if hits or self.errors else 100.0


def tabulate(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """The first column is set to the left, and the figures to the right."""
    cells = [list(map(str, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]) for name, *figures in cells]


def share(part: float, whole: float) -> str:
    return f"{part}/{whole} " + (f"{part / whole:.1%}" if whole else "-").rjust(6)


def score_table(rows: dict[str, Counts]) -> list[str]:
    return tabulate(
        ("", "passed", "false alarm", "rejected", "missed", "F1 safe", "F1 erroneous", "macro-F1"),
        (
            (name, *astuple(c), *(f"{f1:.1f}" for f1 in (c.f1_safe, c.f1_erroneous, c.macro_f1)))
            for name, c in rows.items()
        ),
    )


def trivial_baselines(counts: Counts) -> dict[str, Counts]:
    safe, harmful = counts.passed + counts.false_alarms, counts.rejected + counts.missed
    return {"pass everything": Counts(safe, 0, 0, harmful), "reject everything": Counts(0, safe, harmful, 0)}
