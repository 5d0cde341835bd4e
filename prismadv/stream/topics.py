"""The names of PrismaDV's topics."""

from dataclasses import dataclass


@dataclass(unsafe_hash=True)
class Topics:
    """A prefix lets several installations share a cluster."""

    prefix: str = ""

    def __post_init__(self) -> None:
        self.tasks = f"{self.prefix}tasks"
        self.suites = f"{self.prefix}suites"
        self.verdicts = f"{self.prefix}verdicts"
        self.candidates = f"{self.prefix}candidates"
        self.prompts = f"{self.prefix}prompts"
        self.releases = f"{self.prefix}releases"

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
