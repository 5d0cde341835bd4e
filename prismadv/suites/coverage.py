"""How much of a task's code its suite stands on, in a line; and whether that is too little to rely on."""

from dataclasses import dataclass

from prismadv.suites.suite import FieldCoverage, Suite

NOT_PROBED = "no probes were run"
OUT_OF_TIME = "the probes ran out of time"
_FIND_THE_RECORD = (
    "Name the function that gets a record with --entry MODULE:FUNCTION, give the application's folder with --root DIR, "
    "or let --run COMMAND try the task"
)


@dataclass(frozen=True)
class Coverage:
    checked: int
    read: int
    lost: tuple[FieldCoverage, ...]
    """The fields, without the record as a whole."""
    record_lost: tuple[FieldCoverage, ...]
    blocking: int

    @property
    def needs_nothing(self) -> bool:
        """The code was followed to its end, and no record would break it."""
        return self.read > 0 and not (self.blocking or self.checked or self.lost or self.record_lost)

    @property
    def is_blind(self) -> bool:
        return self.warning is not None

    @property
    def tally(self) -> str:
        counts = {"checked": self.checked, "read with no need": self.read, "lost": len(self.lost)}
        found = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
        return f"fields: {found or 'none found'}"

    @property
    def line(self) -> str:
        """The tally and the first losses, for where there is no room to list them."""
        line = self.tally
        if self.lost:
            line += ", the first" * (len(self.lost) > 1) + _where(self.lost[0])
        return line + (f"; the record is lost{_where(self.record_lost[0])}" if self.record_lost else "")

    @property
    def losses(self) -> list[str]:
        return [
            (entry.field or "the record") + (f" of {entry.table}" if entry.table else "") + f" is lost{_where(entry)}"
            for entry in (*self.record_lost, *self.lost)
        ]

    @property
    def warning(self) -> str | None:
        """Why the suite is blind, and the next thing to try."""
        named = self.checked + self.read + len(self.lost)
        if self.needs_nothing:
            return (
                "the code was understood and needs nothing of the fields that it reads, so every batch passes. "
                "If a handler was missed, name it with --entry MODULE:FUNCTION"
            )
        if any(entry.reason == NOT_PROBED for entry in self.record_lost):
            return "the task could not be probed, and nothing else reads its code. The suite's notes say why"
        late = sum(entry.reason == OUT_OF_TIME for entry in self.lost)
        if 2 * late > named or (late and not self.blocking):
            return f"the time ran out before {late} of its {named} fields were probed. Give more with --probe-seconds"
        if self.record_lost and not (self.checked and self.blocking):
            rest = "no check blocks" if self.checked else "no field is checked"
            problem = f"the record is lost{_where(self.record_lost[0])}, and {rest}"
        elif not named:
            return (
                "the code was not understood: it reads no field of the sample. "
                f"Check that the sample holds the fields that it reads. {_FIND_THE_RECORD}"
            )
        elif 2 * len(self.lost) > named:
            problem = f"{len(self.lost)} of its {named} fields are lost"
        elif self.blocking:
            return None
        elif self.checked:
            return (
                "no check blocks, so every batch passes. Give a sample that holds the fields and on which the task "
                "works, unmute a check, or let --run COMMAND try the task"
            )
        else:
            problem = "what was followed needs nothing, and the rest is lost, so every batch passes"
        return f"the code was not understood: {problem}. {_FIND_THE_RECORD}"


def summarise(suite: Suite) -> Coverage | None:
    """None for a suite that was imported, written by hand, or generated before suites had coverage."""
    if suite.coverage is None:
        return None
    fields = [entry for entry in suite.coverage if entry.field]
    return Coverage(
        checked=sum(entry.status == "checked" for entry in fields),
        read=sum(entry.status == "read" for entry in fields),
        lost=tuple(entry for entry in fields if entry.status == "lost"),
        record_lost=tuple(entry for entry in suite.coverage if not entry.field and entry.status == "lost"),
        blocking=len(suite.blocking),
    )


def _where(entry: FieldCoverage) -> str:
    place = f" at {entry.line.file}:{entry.line.line}" if entry.line else ""
    return place + (f" ({entry.reason})" if entry.reason else "")
