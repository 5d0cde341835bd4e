"""The trials as a table of rates, and the wrong decisions by their cause."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from prismadv.assessment.scores import tabulate
from prismadv.research.bench.natural.trials import Trial

_RATES = {
    "natural harmless rejected": (False, "safe"),
    "natural harmful caught": (False, "harmful"),
    "injected harmful caught": (True, "harmful"),
    "injected harmless rejected": (True, "safe"),
}


def table(rows: Mapping[str, Sequence[Trial]]) -> list[str]:
    """A trial with only a doubtful sign of harm is in no rate."""
    return tabulate(("", *_RATES, "doubtful"), ((name, *_cells(trials)) for name, trials in rows.items()))


def _cells(trials: Sequence[Trial]) -> Iterator[object]:
    for kind in _RATES.values():
        rejected = [t.verdict.decision == "reject" for t in trials if (t.fault is not None, t.label.truth) == kind]
        yield f"{sum(rejected)}/{len(rejected)} " + (f"{fmean(rejected):6.1%}" if rejected else "-".rjust(6))
    yield sum(trial.label.truth == "unknown" for trial in trials)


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
