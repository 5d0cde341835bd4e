"""The trials as a table of rates, and the wrong decisions by their cause."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from prismadv.research.bench.natural.trials import Trial

_RATES = {
    "natural harmless rejected": (False, "safe"),
    "natural harmful caught": (False, "harmful"),
    "injected harmful caught": (True, "harmful"),
    "injected harmless rejected": (True, "safe"),
}


def table(rows: Mapping[str, Sequence[Trial]]) -> Iterator[str]:
    """A trial with only a doubtful sign of harm is in no rate."""
    width = max(map(len, rows))
    yield "  ".join([" " * width, *_RATES, "doubtful"])
    for name, trials in rows.items():
        cells = [name.ljust(width)]
        for heading, kind in _RATES.items():
            decisions = [t.verdict.decision for t in trials if (t.fault is not None, t.label.truth) == kind]
            rejected = decisions.count("reject")
            share = f"{rejected / len(decisions):.1%}" if decisions else "-"
            cells.append(f"{rejected}/{len(decisions)} {share:>6}".rjust(len(heading)))
        yield "  ".join([*cells, f"{sum(t.label.truth == 'unknown' for t in trials):>8}"])


def details(trials: Sequence[Trial]) -> Iterator[str]:
    """A batch that several checks rejected is listed under each."""
    groups: dict[tuple[bool, str, str], list[str]] = defaultdict(list)
    for trial in trials:
        is_injected, task = trial.fault is not None, f"{trial.dataset}/{trial.task}"
        kind = "injected" if is_injected else "natural"
        batch = f"{trial.time:%Y-%m-%d}" + (f" with {trial.fault.description}" if trial.fault else "")
        if trial.label.truth == "harmful" and trial.verdict.decision == "pass":
            groups[is_injected, f"{kind} miss", task].append(f"{batch}: {trial.label.detail}")
        elif trial.label.truth == "safe" and trial.verdict.decision == "reject":
            for result in trial.verdict.results:
                if result.severity == "error" and result.status in ("violated", "error"):
                    check = f"{task}: {result.label} [{result.basis}]"
                    groups[is_injected, f"{kind} false alarm", check].append(f"{batch}: {result.detail}")
    for (_, grade, cause), lines in sorted(groups.items(), key=lambda group: (group[0][:2], -len(group[1]))):
        yield f"{grade} ({len(lines)}): {cause}"
        yield from (f"    {line}" for line in lines)
