"""`prismadv bench real`."""

from pathlib import Path

import click

from prismadv.cli.bench import path_argument, repositories_option
from prismadv.cli.display import say
from prismadv.cli.evidence_options import model_option, proposing
from prismadv.suites.wording import printable


@click.command()
@path_argument
@repositories_option
@model_option
@click.option("--reserved", is_flag=True, help="Also score the applications that are set aside, in totals only.")
@click.option("--details", is_flag=True, help="List each development batch, and the checks that fired.")
def real(path: Path, repositories: Path, model: str | None, reserved: bool, details: bool) -> None:
    """Score EIDBench-real in a clone of the paper's repository. The applications' code is never run."""
    from prismadv.research.bench.real import scores
    from prismadv.research.bench.real.applications import find_applications
    from prismadv.research.bench.real.trials import run_application

    applications, runs = find_applications(path, reserved), []
    with proposing(model) as proposer:
        for application in applications:
            say(application.name)
            runs.append(run_application(application, repositories, proposer))
    click.echo("\n".join(map(printable, [*(scores.details(runs) if details else ()), *scores.summary(runs)])))
