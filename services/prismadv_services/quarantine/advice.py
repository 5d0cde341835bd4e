"""What to do about a rejected batch."""

from collections.abc import Collection, Iterable

from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Result
from prismadv_services.quarantine.teaching import is_demand


def advice(
    task: str, batch: str, suite: Suite | None, failed: Collection[str], results: Iterable[Result], has_good: bool
) -> str:
    """`failed` has the ids of the checks that block it. Their lines of code are cited if `results` has them."""
    release = f"prismadv quarantine release {task} {batch}"
    if demands := {check.id for check in suite.active if check.id in failed and is_demand(check)} if suite else None:
        lines = [result.lines[0] for result in results if result.id in demands and result.lines]
        cited = ", ".join(dict.fromkeys(f"{line.file}:{line.line}" for line in lines))
        step = (
            f"the consumer cannot take such records{f' ({cited})' * bool(cited)}: "
            f"mend it, run `prismadv register` on it again, and then `{release}`"
        )
    else:
        step = f"a wrong rejection? `prismadv quarantine dismiss {task} {batch}` releases it and teaches the suite"
    return step + f"; `{release} --passing` frees only the good records" * has_good
