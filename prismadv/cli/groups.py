"""Command groups whose members are imported only when called, which keeps start-up short."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

import click


class LazyGroup(click.Group):
    """`built_in` maps names to `module:attribute`. The upper layers add more under the entry-point group `added`."""

    def __init__(self, *args: Any, built_in: dict[str, str], added: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._built_in = built_in
        self._added = added

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *self._built_in, *self._added_commands()})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        target = self._built_in.get(cmd_name) or self._added_commands().get(cmd_name)
        return self.commands.get(cmd_name) if target is None else resolve_name(target)

    def _added_commands(self) -> dict[str, str]:
        return {entry.name: entry.value for entry in entry_points(group=self._added)}
