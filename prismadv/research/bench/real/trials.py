"""A suite for each of an application's scripts, from the clean tables. A batch is rejected if any suite rejects it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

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
from prismadv.tables.files import read_corrupted
from prismadv.validation.validator import Validator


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
    judges = [_Judge(suite, {name: application.tables[name] for name in samples}) for suite in suites]
    run.passes_clean = not any(judge.fired({}) for judge in judges) if judges else None
    sheets = {name: open_sheet(application.tables[name], table) for name, table in samples.items()}
    with TemporaryDirectory(prefix="prismadv-bench-") as folder:
        for batch, recipe in recipes.items():
            file = Path(folder, application.tables[recipe.table].name)
            try:
                file.write_bytes(remake(recipe.corruption, sheets[recipe.table], samples[recipe.table]).to_bytes())
            except NotApplicableError as error:
                run.left_out.append(f"the batch {batch}, which cannot be remade: {error}")
                continue
            fired = [check for judge in judges for check in judge.fired({recipe.table: file})]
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


class _Judge:
    """One suite, with the clean tables as it reads them."""

    def __init__(self, suite: Suite, files: Mapping[str, Path]) -> None:
        self._suite, self._validator = suite, Validator([suite])
        self._options = {table.name: suite.of_table(table.name).input for table in suite.tables}
        self._options = self._options or dict.fromkeys(files, suite.input)
        self._clean = self._read(files)

    def fired(self, changed: Mapping[str, Path]) -> list[str]:
        tables = self._clean | self._read(changed)
        [verdict] = self._validator.validate(
            tables if self._suite.tables else next(iter(tables.values())), rows_named=0
        )
        return [f"{self._suite.task}: {result.label}" for result in verdict.violations if result.severity == "error"]

    def _read(self, files: Mapping[str, Path]) -> dict[str, Table]:
        return {name: read_corrupted(file, self._options[name]) for name, file in files.items()}
