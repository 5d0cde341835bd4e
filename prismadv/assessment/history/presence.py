"""Finds fields that have vanished, and categories that are new or have vanished."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field

from prismadv.assessment.history.forecast import MIN_WINDOWS
from prismadv.assessment.history.measures import Drift
from prismadv.assessment.history.tracks import LASTING
from prismadv.documents import Document
from prismadv.suites.summary import MAX_CATEGORIES, FieldSummary
from prismadv.suites.wording import first_few

_FOLLOWED = 2
_FEWEST_NEW = 3
_MEMORY = 30


class Run(Document):
    """The latest windows in which something was there."""

    windows: int = 0
    share: float = Field(0.0, ge=0, le=1, description="Its usual share of the records.")
    missed: int = Field(0, description="The windows since then that should have had it.")

    def is_missed(self, records: int, chance: float) -> bool:
        # Half the share, since records come in clumps.
        return self.windows >= MIN_WINDOWS and (1 - self.share / 2) ** records < chance

    def after(self, count: int, records: int, chance: float) -> "Run":
        if not count and self.is_missed(records, chance):
            return self.model_copy(update={"missed": self.missed + 1}) if self.missed + 1 < LASTING else Run()
        share = self.share + (count / records - self.share) / min(self.windows + 1, _MEMORY)
        # What comes and goes starts anew each time, unless the window was too small to hold it.
        windows = self.windows + 1 if count or self.share * records < 1 else 0
        return Run(windows=windows, share=round(min(share, 1), 5))


class Presence(Document):
    windows: int = 0
    itself: Run = Run()
    lapses: int = Field(0, description="How often it was missed and came back.")
    categories: dict[str, Run] | None = Field({}, description="Unset once the field has had too many.")
    followed: tuple[str, ...] = Field((), description="The categories whose shares are tracked.")
    surprises: int = Field(0, description="The windows in which a category came or went.")

    def drift(self, name: str, field: FieldSummary, chance: float, budget: float) -> Iterator[Drift]:
        comes_and_goes = self.lapses > 1 + budget * self.windows
        if not (field.present or comes_and_goes) and self.itself.is_missed(field.count, chance):
            text = f"{name} has vanished: {self.itself.share:.0%} of the records used to have it, and none does"
            yield Drift(kind="vanished_field", field=name, observed=0, low=self.itself.share, text=text)
        # Where categories come and go more often than the budget allows, that is the field's nature.
        if self.windows >= MIN_WINDOWS and self.surprises <= budget * self.windows:
            yield from self._surprises(name, field, chance)

    def after(self, field: FieldSummary, chance: float) -> Self:
        if not field.count:
            return self
        changes = {
            "windows": self.windows + 1,
            "itself": self.itself.after(field.present, field.count, chance),
            "lapses": self.lapses + bool(field.present and self.itself.missed),
        }
        if self.categories is None or field.categories == {}:
            return self.model_copy(update=changes)
        if field.categories is None or len(self.categories | field.categories) > 2 * MAX_CATEGORIES:
            # One odd window must not end the watch on a settled field.
            is_settled = self.windows >= MIN_WINDOWS and field.categories is None
            return self.model_copy(update=changes if is_settled else changes | {"categories": None, "followed": ()})
        counts, texts = field.categories, sum(field.categories.values())
        runs = dict.fromkeys(counts, Run()) | self.categories
        surprised = self.windows >= MIN_WINDOWS // 2 and any(self._surprises("", field, chance))
        goes_on = any(run.missed for run in self.categories.values())
        changes["categories"] = {value: run.after(counts.get(value, 0), texts, chance) for value, run in runs.items()}
        changes["followed"] = self.followed or tuple(sorted(counts, key=lambda value: -counts[value])[:_FOLLOWED])
        changes["surprises"] = self.surprises + (surprised and not goes_on)
        return self.model_copy(update=changes)

    def _surprises(self, name: str, field: FieldSummary, chance: float) -> Iterator[Drift]:
        if not self.categories or field.categories == {}:
            return
        if field.categories is None:
            if len(self.categories) <= MAX_CATEGORIES // 2:
                text = f"{name} has many or long values, where it had {len(self.categories)} categories"
                yield Drift(kind="new_category", field=name, observed=1, high=0, text=text)
            return
        counts, texts = field.categories, sum(field.categories.values())
        new = {value: count for value, count in counts.items() if value not in self.categories}
        if sum(new.values()) >= _FEWEST_NEW:
            share = sum(new.values()) / texts
            text = f"{name} has the new {_listed(list(new))}, in {share:.1%} of its values"
            yield Drift(kind="new_category", field=name, observed=share, high=0, text=text)
        gone = {v: run.share for v, run in self.categories.items() if v not in counts and run.is_missed(texts, chance)}
        if gone:
            share = sum(gone.values())
            text = f"{name} has lost the {_listed(list(gone))}, which used to be {share:.1%} of its values"
            yield Drift(kind="vanished_category", field=name, observed=0, low=share, text=text)


def _listed(values: list[str]) -> str:
    return ("category " if len(values) == 1 else "categories ") + first_few(list(map(repr, values)), 3)
