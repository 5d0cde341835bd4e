"""What a proposed change does to each consumer."""

from typing import Literal, get_args

from pydantic import Field, JsonValue

from prismadv.documents import Document
from prismadv.suites.suite import CodeLine, FieldCoverage

# The gravest first.
Verdict = Literal["breaks", "changes", "unknown", "safe"]
Effect = Literal["breaks", "changes", "unknown", "not_guaranteed", "note"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
EFFECTS: tuple[Effect, ...] = get_args(Effect)


class Finding(Document):
    effect: Effect = Field(description="`not_guaranteed` and `note` leave the verdict as it is.")
    field: str | None = Field(None, description="Its path, unless the finding is about the suite as a whole.")
    text: str
    line: CodeLine | None = Field(None, description="The consumer's line that needs or reads the field.")
    check: str | None = Field(None, description="The id of the constraint that is violated.")
    renamed_to: str | None = Field(None, description="The likely new name of a field that is gone.")
    record: int | None = Field(None, description="The first proposed record that shows it, from 1.")
    witness: dict[str, JsonValue] | None = Field(None, description="A record that the schema allows and that shows it.")


class ConsumerImpact(Document):
    task: str
    owner: str | None
    verdict: Verdict = Field(description="The gravest effect among the findings.")
    mode: str | None = Field(None, description="How the gate treats the task. The verdict does not depend on it.")
    suite_version: str | None = None
    findings: tuple[Finding, ...] = ()

    def fails(self, strict: bool) -> bool:
        return self.verdict != "safe" if strict else self.verdict == "breaks"


class Impact(Document):
    format: Literal[1] = 1
    file: str
    proposal: Literal["records", "schema"]
    source: str | None = None
    consumers: tuple[ConsumerImpact, ...]

    def fails(self, strict: bool = False) -> bool:
        # A mistyped source has no consumers, and would pass for ever.
        return (strict and not self.consumers) or any(consumer.fails(strict) for consumer in self.consumers)


def about(effect: Effect, name: str, text: str, entry: FieldCoverage, renamed_to: str | None = None) -> Finding:
    """`text` follows the field's name, and `entry` has the line that reads it."""
    return Finding(effect=effect, field=name, text=f"{name} {text}", line=entry.line, renamed_to=renamed_to)
