"""When a batch breaks a regularity more often than chance can explain."""

import math

from pydantic import Field

from prismadv.documents import Document

# No exception in n records leaves a rate of up to about 3/n possible, and k of them (k + 3 * sqrt(k + 1))/n.
_UNSEEN = 3
SIGNIFICANCE = 1e-4
_NEGLIGIBLE = 1e-9


class Support(Document):
    """What makes a check a suspicion: the records that vouch for it."""

    records: int = Field(ge=1, description="How many were seen.")
    exceptions: int = Field(0, ge=0, description="How many of those broke it.")

    def __str__(self) -> str:
        held = f"{self.records - self.exceptions:,} of" if self.exceptions else "all"
        return f"held in {held} {self.records:,} records"

    @property
    def rate(self) -> float:
        """The highest share of exceptions that sound data may have."""
        return min((self.exceptions + _UNSEEN * math.sqrt(self.exceptions + 1)) / self.records, 1)

    def explains(self, exceptions: int, records: int) -> bool:
        # One record never blocks, however many vouch: real data holds a stray sooner or later.
        return exceptions <= max(self.rate * records, 1) or _at_least(exceptions, records, self.rate) >= SIGNIFICANCE


def _at_least(count: int, trials: int, rate: float) -> float:
    """The binomial distribution's tail, for a count above its mean."""
    ways = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
    chance = total = math.exp(ways + count * math.log(rate) + (trials - count) * math.log1p(-rate))
    while count < trials and chance > _NEGLIGIBLE * total:
        chance *= (trials - count) / (count + 1) * rate / (1 - rate)
        count, total = count + 1, total + chance
    return total
