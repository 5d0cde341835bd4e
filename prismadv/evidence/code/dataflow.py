"""What the analysis finds out about a task."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Literal

from prismadv.evidence.code.several_tables import Reading
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.terms import TRUE, Term
from prismadv.suites.suite import CodeLine

# crash: the task stops. damage: it goes on with a wrong result. handled: it has a way round.
# claimed: only a comment says that it suffers. suspected: only the sample does.
Harm = Literal["crash", "damage", "handled", "claimed", "suspected"]
Role = Literal["output", "group", "join", "order", "model", "handed_on"]


@dataclass(frozen=True)
class Need:
    """The task suffers when `failure` holds on a row for which `when` does."""

    failure: Term
    when: Term
    harm: Harm
    reason: str
    line: CodeLine
    result: Term | None = None  # The value that is damaged, which later code may still mend.
    partners: tuple[Term, ...] = ()  # The tests that a row has a partner, once they are taken out of `when`.


@dataclass(frozen=True)
class Use:
    role: Role
    term: Term
    when: Term
    line: CodeLine


@dataclass(frozen=True)
class Loss:
    """Data goes where the analysis cannot follow it. The empty name stands for a whole record or table."""

    columns: frozenset[str]
    reason: str
    line: CodeLine


@dataclass(frozen=True)
class Match:
    """The rows for which `when` holds are joined to another of the task's tables."""

    alone: Term  # When a row finds no partner.
    when: Term
    is_right: bool
    is_kept: bool  # Such a row stays, with gaps.
    multiplies: bool  # A key that is there twice would double its partners.
    is_filtered: bool  # Only some of the other table's rows take part.
    line: CodeLine


@dataclass
class Flow:
    needs: list[Need] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    steps: dict[Term, CodeLine] = field(default_factory=dict)  # Each value computed, and where first.
    reads: dict[str, CodeLine] = field(default_factory=dict)  # Each column named or fitted, and where first.
    nulls: set[str] = field(default_factory=set)  # Spellings that the task's reader turns into a missing value.
    fallbacks: set[str] = field(default_factory=set)  # Columns tested for values, with an `else` for the others.
    inputs: list[Hashable] = field(default_factory=list)  # The origin of each table that is read from a file.
    joins: list[tuple[Hashable, Hashable]] = field(default_factory=list)  # Pairs of those that meet in a join.
    readings: dict[Reading, None] = field(default_factory=dict)  # Each read of a task over several tables.
    # The fields by which the dict or set that is made at each place is filled.
    fills: dict[Hashable, set[str]] = field(default_factory=dict)
    matches: list[Match] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    fields: dict[str, Place] = field(default_factory=dict)  # Those of `reads` that are read record by record.
    doubtful: set[str] = field(default_factory=set)  # Fields of a value that only looks a little like the record.
    notes: list[str] = field(default_factory=list)
    listed_in: dict[frozenset[Hashable], str] = field(default_factory=dict)  # The file that has these keys.

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def lose_all(self, reason: str, line: CodeLine) -> None:
        self.losses.append(Loss(frozenset({""}), reason, line))

    def citing_the_file(self, need: Need) -> Need:
        """A check that lists a lookup's keys says where they come from."""
        tests = (need.when if need.failure is TRUE else need.failure).walk() if self.listed_in else ()
        lists = (frozenset(test.value) for test in tests if test.op in (Op.IN, Op.OUTSIDE, Op.LOOKUP))
        file = next(filter(None, map(self.listed_in.get, lists)), None)
        return need if file is None else replace(need, reason=f"{need.reason}, and {file} lists the keys")
