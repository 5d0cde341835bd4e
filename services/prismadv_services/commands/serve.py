"""`prismadv serve`."""

from importlib import import_module
from pathlib import Path

import click


@click.command()
@click.argument("service", type=click.Choice(["generator", "validator", "optimizer"]))
@click.option("--config", type=click.Path(path_type=Path), help="A TOML or YAML file of settings.")
def serve(service: str, config: Path | None) -> None:
    """Run a service until SIGTERM. PRISMADV_* environment variables override the file's settings."""
    import_module(f"prismadv_services.{service}.service").serve(config)
