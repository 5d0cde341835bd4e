"""Our decisions beside the authors' recorded ones, on the same recipes."""

from collections.abc import Iterator, Sequence

from prismadv.assessment.scores import Counts, score_table, trivial_baselines
from prismadv.research.bench.real.trials import Run, Trial

_CAVEAT = (
    "The batches are remade from the authors' recipes with our operators, and the labels are the authors'.\n"
    "Their verdicts are recorded ones, on their own batches of the same recipes."
)


def summary(runs: Sequence[Run]) -> list[str]:
    """Reserved applications are only summed."""
    parts = {
        "development": [trial for run in runs if not run.is_reserved for trial in run.trials],
        "reserved": [trial for run in runs if run.is_reserved for trial in run.trials],
    }
    parts = {name: trials for name, trials in parts.items() if trials}
    if len(parts) > 1:
        parts["all"] = [trial for run in runs for trial in run.trials]
    rows: dict[str, Counts] = {}
    for name, trials in parts.items():
        rows[name] = ours = Counts.of((bool(trial.fired), trial.recipe.is_harmful) for trial in trials)
        rows |= {
            f"  {name}, {other}": counts for other, counts in (_recorded(trials) | trivial_baselines(ours)).items()
        }
    clean = [run.passes_clean for run in runs if run.passes_clean is not None]
    return [
        *(score_table(rows) if rows else ["no batch could be scored"]),
        f"applications that pass their clean tables: {sum(clean)} of {len(clean)}",
        *(f"left out of {run.name}: {what}" for run in runs for what in run.left_out),
        *_CAVEAT.splitlines(),
    ]


def details(runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        for trial in () if run.is_reserved else run.trials:
            recipe, corruption = trial.recipe, trial.recipe.corruption
            outcome = (("passed", "missed"), ("false alarm", "rejected"))[bool(trial.fired)][recipe.is_harmful]
            change = f"{corruption.kind} in {', '.join(corruption.columns)} of {recipe.table}"
            yield f"{run.name}/{trial.batch}: {outcome}: {change}"
            yield from (f"    {check}" for check in trial.fired)


def _recorded(trials: Sequence[Trial]) -> dict[str, Counts]:
    """Of the models that have a verdict on every batch."""
    models = sorted(model for model in trials[0].recorded if all(model in trial.recorded for trial in trials))
    return {
        f"the authors' {model}": Counts.of((trial.recorded[model], trial.recipe.is_harmful) for trial in trials)
        for model in models
    }
