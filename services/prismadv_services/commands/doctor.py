"""`prismadv doctor`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from prismadv.cli.display import show
from prismadv_services.commands.options import broker_option, check_names, delivery_option
from prismadv_services.doctor.examination import Request, examine
from prismadv_services.doctor.roles import GRANTS
from prismadv_services.gate_settings import ValidatorSettings


@click.command()
@click.option("--role", type=click.Choice(list(GRANTS)), default="operator", show_default=True, help="Who connects.")
@click.option("--config", type=click.Path(path_type=Path), help="The service's settings, beside the environment.")
@broker_option
@click.option("--owner", "owners", multiple=True, callback=check_names, help="Default: those in PRISMADV_OWNERS.")
@click.option("--task", "tasks", multiple=True, callback=check_names, help="Default: all, if the role can read them.")
@click.option("--source", metavar="TOPIC", help="The topic that those tasks consume.")
@delivery_option
@click.option("--start-spark", is_flag=True, help="Also start Spark and check a row. Not in a running validator's pod.")
def doctor(config: Path | None, broker: str | None, **given: Any) -> None:
    """Check the connection, ACLs, transactions, topics, registry, storage and Spark, and say what to mend.

    It is safe beside running services. Exits 0 if no check failed, 1 if one did, and 2 if it could not do its job.
    """
    from prismadv_services.optimizer.settings import OptimizerSettings

    asked = Request(**given)
    if (asked.role == "owner" and not asked.owners) or (asked.role == "consumer" and not asked.tasks):
        raise click.UsageError(f"--role {asked.role} needs {'--owner' if asked.role == 'owner' else '--task'}")
    if asked.delivery == "shared" and not (asked.tasks and asked.source):
        raise click.UsageError("--delivery shared needs --task and --source")
    settings = (OptimizerSettings if asked.role == "optimizer" else ValidatorSettings).load(config, broker=broker)
    statuses = Counter[str]()
    for check, finding in examine(settings, asked):
        statuses[finding.status] += 1
        show(f"{finding.status:8}{check:13}{finding.text}")
        if finding.mend:
            show(f"{'':21}mend: {finding.mend}")
    click.echo(", ".join(f"{statuses[status]} {status}" for status in ("failed", "warning", "skipped", "ok")))
    click.get_current_context().exit(1 if statuses["failed"] else 0)
