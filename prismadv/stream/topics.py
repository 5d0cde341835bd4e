"""The names of PrismaDV's topics."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topics:
    """A prefix lets several installations share a cluster."""

    prefix: str = ""

    @property
    def tasks(self) -> str:
        return f"{self.prefix}tasks"

    @property
    def suites(self) -> str:
        return f"{self.prefix}suites"

    @property
    def verdicts(self) -> str:
        return f"{self.prefix}verdicts"

    @property
    def candidates(self) -> str:
        return f"{self.prefix}candidates"

    @property
    def prompts(self) -> str:
        return f"{self.prefix}prompts"

    @property
    def releases(self) -> str:
        return f"{self.prefix}releases"

    def registrations(self, owner: str) -> str:
        return f"{self.prefix}registrations.{owner}"

    def decisions(self, source: str) -> str:
        return f"{self.prefix}decisions.{source}"

    def gated(self, task: str) -> str:
        return f"{self.prefix}gated.{task}"

    def quarantine(self, task: str) -> str:
        return f"{self.prefix}quarantine.{task}"

    def pending(self, task: str) -> str:
        return f"{self.prefix}pending.{task}"

    def audit(self, task: str) -> str:
        return f"{self.prefix}audit.{task}"

    def outcomes(self, task: str) -> str:
        return f"{self.prefix}outcomes.{task}"
