"""What the suites of a source's consumers say together, such as whom a change would break."""

from typing import NamedTuple

from prismadv.suites.suite import Suite


class Consumer(NamedTuple):
    """A suite's file names no owner and no mode. A registered task may have no suite yet."""

    task: str
    owner: str | None
    mode: str | None
    suite: Suite | None

    @property
    def on_the_source(self) -> Suite | None:
        """What the suite needs of its first table, which is the one that a source carries."""
        return self.suite and self.suite.of_table()

    @property
    def left_out(self) -> str | None:
        if self.suite is None or len(self.suite.tables) < 2:
            return None
        first, *others = (table.name for table in self.suite.tables)
        return f"only its table {first} is considered, without {', '.join(others)} or the keys looked up there"
