"""What to do about a rejection, and what a suite learns if a person calls it wrong. Nothing here touches Kafka."""

from collections.abc import Collection, Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from prismadv.suites.constraints.constraint import Constraint, Lesson
from prismadv.suites.constraints.expectation import Bound
from prismadv.suites.constraints.metrics import SHARES
from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Result

_DIGITS = 3
_BATCHES_NAMED = 10


def prevents_harm(constraint: Constraint) -> bool:
    """The task is known to suffer where this check fails: a line of its code says so, or a probe did."""
    crashed = constraint.witness is not None and constraint.witness.effect == "crash"
    return crashed or (constraint.origin in ("code", "probe") and constraint.support is None)


def advice(
    task: str, batch: str, suite: Suite | None, failed: Collection[str], results: Iterable[Result], has_good: bool
) -> str:
    """`failed` has the ids of the checks that block it. Their lines of code are cited if `results` has them."""
    release = f"prismadv quarantine release {task} {batch}"
    if (
        demands := {check.id for check in suite.active if check.id in failed and prevents_harm(check)}
        if suite
        else None
    ):
        lines = [result.lines[0] for result in results if result.id in demands and result.lines]
        cited = ", ".join(dict.fromkeys(f"{line.file}:{line.line}" for line in lines))
        step = (
            f"the consumer cannot take such records{f' ({cited})' * bool(cited)}: "
            f"mend it, run `prismadv register` on it again, and then `{release}`"
        )
    else:
        step = f"a wrong rejection? `prismadv quarantine dismiss {task} {batch}` releases it and teaches the suite"
    return step + f"; `{release} --passing` frees only the good records" * has_good


def taught(suite: Suite, blocking: Sequence[Result], batch: str, is_whole: bool) -> Suite:
    """Each blocking check is widened, or else only warns. What was observed on part of a batch is no new bound."""
    observed = {result.id: result.observed if is_whole else None for result in blocking}
    checks = (_yielded(c, observed[c.id], batch) if c.id in observed else c for c in suite.constraints)
    return suite.revised(constraints=tuple({check.id: check for check in checks}.values()))


def _yielded(constraint: Constraint, observed: float | None, batch: str) -> Constraint:
    named = (*(constraint.lesson.dismissed if constraint.lesson else ()), batch)[-_BATCHES_NAMED:]
    if observed is None or (expect := _widened(constraint, observed)) is None:
        return constraint.revised(severity="warning", lesson=Lesson(change="demoted", dismissed=named))
    label = f"{constraint.label.partition(' (loosened')[0]} (loosened to {expect})"
    return constraint.revised(expect=expect, label=label, lesson=Lesson(change="loosened", dismissed=named))


def _widened(constraint: Constraint, observed: float) -> str | None:
    """None unless the check is a range, and would still be able to fail."""
    bounds, *others = constraint.expectation.alternatives
    if others or any(bound.operator in ("==", "!=") for bound in bounds):
        return None
    # A share that is asked of every row says something of each, and a batch's share of them is no law.
    if constraint.metric.kind in SHARES and (observed in (0, 1) or any(bound.limit in (0, 1) for bound in bounds)):
        return None
    return " and ".join(str(bound if bound.admits(observed) else _moved(bound, observed)) for bound in bounds)


def _moved(bound: Bound, observed: float) -> Bound:
    operator, rounding = ("<=", ROUND_CEILING) if bound.operator.startswith("<") else (">=", ROUND_FLOOR)
    return Bound(operator, float(Context(_DIGITS, rounding).plus(Decimal(repr(observed)))))
