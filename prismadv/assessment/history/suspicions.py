"""How a suspicion has fared over the batches."""

from typing import Self

from pydantic import Field

from prismadv.documents import Document
from prismadv.suites.summary import Tally

_BREAKS_KEPT = 6
# A fault that lasts is one episode however many batches it spoils, so it cannot talk the gate into opening.
_EPISODES = 3


class Break(Document):
    """A batch that broke the suspicion beyond chance, and on which the task is not known to have failed."""

    batch: str
    tally: Tally
    episode: int
    succeeded: bool = False


class Standing(Document):
    records: int = Field(0, description="Of the batches that kept to it, as far as chance goes.")
    exceptions: int = 0
    ends: tuple[float, float] | None = None
    worst: Tally | None = Field(None, description="Of those batches, the one whose exceptions clump most.")
    breaks: tuple[Break, ...] = Field((), max_length=_BREAKS_KEPT)
    episode: int = Field(0, description="The last window in which it held.")

    @property
    def accepted(self) -> tuple[Break, ...]:
        """The breaks that count against it: the task took them well, or they keep coming back."""
        if len({entry.episode for entry in self.breaks}) >= _EPISODES:
            return self.breaks
        return tuple(entry for entry in self.breaks if entry.succeeded)

    def after(self, batch: str, tally: Tally, window: int, failed: bool | None) -> Self:
        if failed:
            return self
        if tally.beyond_chance:
            # An episode ends only when the suspicion holds in a later window.
            last = self.breaks[-1].episode if self.breaks else None
            episode = last if last is not None and self.episode <= last else window
            entry = Break(batch=batch, tally=tally, episode=episode, succeeded=failed is False)
            others = [old for old in self.breaks if old.episode != episode or old.succeeded]
            return self.model_copy(update={"breaks": (*others, entry)[-_BREAKS_KEPT:]})
        ends = [end for pair in (self.ends, tally.ends) for end in pair or ()]
        return self.model_copy(
            update={
                "records": self.records + tally.records,
                "exceptions": self.exceptions + tally.exceptions,
                "ends": (min(ends), max(ends)) if ends else None,
                "worst": tally if _clump(tally) > _clump(self.worst) else self.worst,
                "episode": window,
            }
        )

    def told(self, batch: str, tally: Tally, failed: bool) -> Self:
        """For a batch that was counted without an outcome."""
        if tally.beyond_chance:
            episode = next((old.episode for old in self.breaks if old.batch == batch), self.episode)
            breaks = [old for old in self.breaks if old.batch != batch]
            breaks += [] if failed else [Break(batch=batch, tally=tally, episode=episode, succeeded=True)]
            return self.model_copy(update={"breaks": tuple(breaks[-_BREAKS_KEPT:])})
        if not failed:
            return self
        records, exceptions = max(self.records - tally.records, 0), max(self.exceptions - tally.exceptions, 0)
        changes = {"ends": None if tally.ends else self.ends, "worst": None if tally == self.worst else self.worst}
        return self.model_copy(update={"records": records, "exceptions": min(exceptions, records), **changes})


def _clump(tally: Tally | None) -> float:
    return tally.exceptions**2 / tally.records if tally and tally.records else 0.0
