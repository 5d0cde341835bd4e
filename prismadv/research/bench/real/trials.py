"""A suite for each of an application's scripts, from the clean tables. A batch is rejected if any suite rejects it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from prismadv.assessment.scores import Counts, score_table, trivial_baselines
from prismadv.errors import TaskError
from prismadv.evidence.faults import open_sheet
from prismadv.evidence.faults.rewrites import NotApplicableError
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.generation.evidence import Proposer
from prismadv.research.bench.real.applications import RESERVED, Application
from prismadv.research.bench.real.recipes import Recipe, remake
from prismadv.suites.suite import Suite
from prismadv.tables import Table, read_sample
from prismadv.tables.files import read_quietly
from prismadv.validation.validator import Validator

_CAVEAT = (
    "The batches are remade from the authors' recipes with our operators, and the labels are the authors'.\n"
    "Their verdicts are recorded ones, on their own batches of the same recipes."
)


@dataclass(frozen=True)
class Trial:
    batch: str
    recipe: Recipe
    fired: list[str]  # The blocking checks that it broke.
    recorded: Mapping[str, bool]  # Whether each of the authors' models rejected their batch of this recipe.


@dataclass
class Run:
    name: str
    trials: list[Trial] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    passes_clean: bool | None = None  # None if nothing was scored.

    @property
    def is_reserved(self) -> bool:
        return self.name in RESERVED


def run_application(application: Application, repositories: Path, model: Proposer | None) -> Run:
    run, checkout = Run(application.name), repositories / application.repository
    if not checkout.is_dir():
        run.left_out.append(f"all {len(application.recipes)} batches, since {checkout} is not checked out")
        return run
    samples = {name: read_sample(file) for name, file in application.tables.items() if file.is_file()}
    recipes = {batch: recipe for batch, recipe in application.recipes.items() if recipe.table in samples}
    if lacking := [name for name in application.tables if name not in samples]:
        lost = len(application.recipes) - len(recipes)
        run.left_out.append(f"the tables {', '.join(lacking)}, which the clone lacks, and their {lost} batches")
    suites = list(_suites(application, checkout, samples, model, run)) if samples else []
    judges = [_judge(suite, {name: application.tables[name] for name in samples}) for suite in suites]
    run.passes_clean = not any(judge({}) for judge in judges) if judges else None
    sheets = {name: open_sheet(application.tables[name], table) for name, table in samples.items()}
    with TemporaryDirectory(prefix="prismadv-bench-") as folder:
        for batch, recipe in recipes.items():
            file = Path(folder, application.tables[recipe.table].name)
            try:
                file.write_bytes(remake(recipe.corruption, sheets[recipe.table], samples[recipe.table]).to_bytes())
            except NotApplicableError as error:
                run.left_out.append(f"the batch {batch}, which cannot be remade: {error}")
                continue
            fired = [check for judge in judges for check in judge({recipe.table: file})]
            run.trials.append(Trial(batch, recipe, fired, application.recorded_rejections(batch)))
    return run


def _suites(
    application: Application, checkout: Path, samples: Mapping[str, Table], model: Proposer | None, run: Run
) -> Iterator[Suite]:
    files = {name: application.tables[name].name for name in samples}
    for script in application.tasks:
        if script.suffix.lower() == ".r":
            run.left_out.append(f"{script}, which is written in R")
        elif not (checkout / script).is_file():
            run.left_out.append(f"{script}, which the checkout lacks")
        else:
            try:
                yield generate_suite(load_task(checkout / script, root=checkout), samples, model=model, files=files)
            except TaskError as error:
                # The reason may quote the code.
                run.left_out.append(f"{script}, which got no suite" + f": {error}" * (not run.is_reserved))


def _judge(suite: Suite, files: Mapping[str, Path]) -> Callable[[Mapping[str, Path]], list[str]]:
    """Gives the blocking checks that fire when some of the clean `files` are replaced."""
    options = {name: suite.of_table(name).input for name in files}
    validator, clean = Validator([suite]), {name: read_quietly(file, options[name]) for name, file in files.items()}

    def fired(changed: Mapping[str, Path]) -> list[str]:
        tables = clean | {name: read_quietly(file, options[name]) for name, file in changed.items()}
        [verdict] = validator.validate(tables if suite.tables else next(iter(tables.values())), rows_named=0)
        return [f"{suite.task}: {result.label}" for result in verdict.violations if result.severity == "error"]

    return fired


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
        rows[name] = Counts.of((bool(trial.fired), trial.recipe.is_harmful) for trial in trials)
        others = _recorded(trials) | trivial_baselines(rows[name])
        rows |= {f"  {name}, {other}": counts for other, counts in others.items()}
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
