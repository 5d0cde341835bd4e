"""The JSON messages on PrismaDV's topics. Identity comes from the topic, never from a message."""

import base64
import gzip
import hashlib
from datetime import UTC, datetime
from operator import not_
from typing import Annotated, Any, Literal, Self
from uuid import uuid4

from pydantic import AwareDatetime, Field, JsonValue, model_validator

from prismadv.documents import Document, Name
from prismadv.evidence.probing.report import ProbeReport
from prismadv.evidence.task import SUITE, Task
from prismadv.model.prompts import Prompts
from prismadv.suites.constraints.metrics import REFERENCE_NAME
from prismadv.suites.suite import MAX_TABLES, InputOptions, Suite
from prismadv.suites.summary import BatchSummary
from prismadv.suites.verdict import Decision, Result


class Event(Document):
    format: Literal[1] = 1
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


Mode = Literal["off", "shadow", "enforce"]
Delivery = Literal["copy", "shared"]
Source = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
Cause = Literal["registered", "calibrated", "new prompts", "rollback", "default", "optimized"]
Group = Annotated[str, Field(min_length=1, max_length=1000)]
Offsets = Annotated[dict[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)]], Field(max_length=20_000)]
Checksum = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
TableName = Annotated[str, Field(pattern=REFERENCE_NAME)]
ReferenceTopics = Annotated[
    dict[TableName, Source], Field(max_length=MAX_TABLES, description="For each reference table, its compacted topic.")
]
PolicyChange = Annotated[dict[str, JsonValue], Field(description="Fields of the policy to set; the others stay.")]


def _if_set(default: object, description: str | None = None, **limits: Any) -> Any:
    """A field that is written only where it differs from its default, so that an older release can read the rest."""
    return Field(default, exclude_if=lambda value: value == default, description=description, **limits)


class Policy(Document):
    """How the gate treats a task."""

    mode: Mode = Field("enforce", description="off: deliver unchecked. shadow: check, record and deliver.")
    audit_share: float = Field(0.0, ge=0, le=1, description="The share of rejected batches copied to `audit.<task>`.")
    on_failure: Literal["hold", "deliver"] = Field(
        "hold", description="With no suite, an engine error or a timeout: park the records, or deliver them marked."
    )
    quarantine: Literal["batch", "rows"] = Field("batch", description="rows: only those that break row-level checks.")
    delivery: Delivery = _if_set("copy", "shared: the consumer reads the source itself.")
    on_drift: Literal["warn", "reject"] = _if_set("warn", "reject: the optimizer adds checks on drift.")
    infer_outcomes: bool = _if_set(False, "The optimizer infers outcomes from the offsets of the task's group.")
    dead_letters: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{0,249}$")] = _if_set(
        "", "The topic to which the consumer sends the records that it fails on."
    )
    stall_seconds: int = _if_set(600, "So long without a commit is a stall.", ge=1, le=604_800)
    # A little longer than Kafka's default `max.poll.interval.ms`, after which a consumer that hangs leaves its group.
    settle_seconds: int = _if_set(360, "From a commit to an inferred success.", ge=1, le=86_400)
    key_wait_seconds: int = _if_set(
        60, "How long a record waits for its key to reach a reference topic.", ge=0, le=86_400
    )

    def changed(self, change: PolicyChange) -> Self:
        return self.model_validate({**self.model_dump(), **change})


class Sample(Document):
    """A sample file's own bytes: in the event when they are few, otherwise in the shared storage location."""

    file: str = Field(
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$", description="A name whose ending tells the format."
    )
    sha256: Checksum = Field(description="Of the file's bytes.")
    content: str | None = Field(
        None, description="The bytes in gzip, then base64. If absent, they are stored at `samples/<owner>/<sha256>`."
    )
    input: InputOptions = InputOptions()


_BLANK = b'{"none":null}\n'
# Stands in where a registration has no sample. It can be read like any other, and is never written.
NO_SAMPLE = Sample(
    file="none.jsonl",
    sha256=hashlib.sha256(_BLANK).hexdigest(),
    content=base64.b64encode(gzip.compress(_BLANK, mtime=0)).decode(),
)


class Registration(Event):
    """On `registrations.<owner>`, under the key `<task>`: a request to gate a task. Its code is never run."""

    id: Name = Field(default_factory=lambda: uuid4().hex, description="Names the generator's answer.")
    task: Task
    source: Source = Field(description="The topic that the task consumes.")
    sample: Sample = Field(
        default_factory=lambda: NO_SAMPLE,
        exclude_if=lambda sample: sample == NO_SAMPLE,
        description="Only a schema or a suite can do without.",
    )
    table: TableName | None = _if_set(None, "The name of the source's table, among several.")
    other_samples: dict[TableName, Sample] = Field(
        default_factory=dict, max_length=MAX_TABLES - 1, exclude_if=not_, description="Of the task's other tables."
    )
    other_probes: dict[TableName, ProbeReport] = Field(default_factory=dict, max_length=MAX_TABLES - 1, exclude_if=not_)
    references: ReferenceTopics = Field(default_factory=dict, exclude_if=not_)
    edited: Suite | None = Field(
        None,
        description="The suite whose edits to keep, if not the live one. If the task's language is `suite`, itself.",
    )
    probes: ProbeReport | None = Field(None, description="What `register --run` saw when it ran the task.")
    policy: PolicyChange = Field(default_factory=dict)
    strict: bool = _if_set(False, "Refuse the registration if its suite would be blind.")
    group: Group | None = _if_set(None, "The consumer group of the task.")
    start: Offsets | None = _if_set(None, "For a new task, its first source offset in each partition.")

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.task.needs_sample and self.sample == NO_SAMPLE:
            raise ValueError("a task that is code needs a sample")
        if self.other_samples and (self.table is None or self.table in self.other_samples):
            raise ValueError("among several tables, the source's needs a name of its own")
        if self.task.language == SUITE and (self.edited is None or self.edited.task != self.task.name):
            raise ValueError("a task that is a suite has that suite, under the task's name, in `edited`")
        return self


class RegistrationAnswer(Event):
    """On `registrations.<owner>`, under the key `answer/<registration>`: what the generator did."""

    registration: Name
    status: Literal["published", "unchanged", "refused"]
    reason: str | None = Field(None, description="Why it was refused.")
    number: int | None = Field(None, ge=1, description="Of the live version, unless refused.")
    suite: Suite | None = Field(None, description="The live version, or the blind one that `strict` refused.")
    policy: Policy | None = Field(None, description="The one in force, unless refused.")
    start_ignored: bool = _if_set(False, "The task was already live, and does not begin at the `start` given.")

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.status != "refused" and (self.suite is None or self.number is None):
            raise ValueError("an accepted registration has a suite and a number")
        return self


class TaskRecord(Event):
    """On `tasks`, under the key `<task>`: the last registration that changed the task. Only the generator writes it."""

    owner: Name
    registration: Registration
    number: int = Field(ge=1, description="Of the version that this registration produced.")


class Removal(Event):
    """On `tasks`, under the key `removed/<task>`: the task's last removal. It stays if the name is registered again."""

    task: Name
    owner: Name
    source: str
    group: Group | None = None
    number: int = Field(ge=0, description="Of the last version, from which a later registration counts on.")
    requested: AwareDatetime = Field(description="The time of the request; no earlier registration counts.")
    sample: Checksum | None = Field(None, description="Its checksum, if it is in the storage.")
    other_samples: tuple[Checksum, ...] = _if_set((), "The same for its other tables.")
    parked: bool = Field(True, description="`pending.<task>` may still hold records of the removed task.")

    @property
    def key(self) -> str:
        return f"removed/{self.task}"


class SuiteVersion(Event):
    """On `suites`, under the key `<task>/<version>`. Never rewritten, so compaction keeps the history."""

    suite: Suite


class Pointer(Event):
    """Which version is live. A copy under `<name>/#<number>` is the history, which compaction therefore keeps."""

    version: str
    number: int = Field(ge=1, description="Counts the published versions.")
    parent: str | None = Field(None, description="The version that this one replaces.")
    cause: Cause = "registered"
    detail: str = Field("", max_length=2000, description="The cause in words.")
    since: AwareDatetime | None = Field(None, description="When this number went live.")
    pinned: bool = Field(False, description="While set, nothing that was learned replaces this version.")
    requested: AwareDatetime | None = Field(None, description="The time of an owner's last request; no earlier counts.")


class Start(Document):
    """Where in its source a task begins, however far the gate has come."""

    serial: int = Field(ge=1, description="Greater than that of every earlier start, of removed tasks too.")
    offsets: Offsets = Field(description="A partition that is left out begins at its earliest record.")


class LiveSuite(Pointer):
    """On `suites`, under the key `<task>`: which version gates the task. Only the generator writes it."""

    number: int = Field(ge=0, description="Counts the published versions; 0, with an empty version, before the first.")
    task: Name
    owner: Name
    source: str = Field(description="The topic that the task consumes through the gate.")
    policy: Policy = Policy()
    prompts: str | None = Field(None, description="The version of the prompts with which a model worked on it.")
    group: Group | None = _if_set(None, "The consumer group of the task, if it is known.")
    start: Start | None = _if_set(None, "Without one, it begins where the gate stands.")
    references: ReferenceTopics = Field(default_factory=dict, exclude_if=not_)

    @property
    def awaits_suite(self) -> bool:
        """The task was admitted, and its first suite is being generated."""
        return self.number == 0


class PromptsVersion(Event):
    """On `prompts`, under the key `<source>/<version>`. Never rewritten."""

    source: Source
    prompts: Prompts


class LivePrompts(Pointer):
    """On `prompts`, under the key `<source>`: which prompts its tasks get. Only the generator writes it."""

    source: Source
    cause: Cause = "optimized"


class _ProposedSuite(Event):
    suite: Suite
    parent: str = Field(description="The version that it was made from. It is refused unless that is still live.")
    cause: str = Field(max_length=2000, description="What was learned, in words.")
    prompts: str | None = Field(None, description="The version of the prompts, if it was regenerated with new ones.")


class SuiteCandidate(_ProposedSuite):
    """On `candidates`, under the key `<task>`: the optimizer asks the generator to make a suite live."""

    @property
    def key(self) -> str:
        return self.suite.task


class SuiteDraft(_ProposedSuite):
    """On `candidates`, under the key `draft/<task>`: the generator asks the optimizer to backtest a suite."""

    @property
    def key(self) -> str:
        return f"draft/{self.suite.task}"


class PromptsCandidate(Event):
    """On `candidates`, under the key `prompts/<source>`: the optimizer asks the generator to make prompts live."""

    source: Source
    prompts: Prompts
    parent: str = Field(description="The version that they were learned from, which may be the default prompts'.")
    cause: str = Field(max_length=2000)

    @property
    def key(self) -> str:
        return f"prompts/{self.source}"


def candidate_type(key: bytes | None) -> type[SuiteCandidate] | type[SuiteDraft] | type[PromptsCandidate]:
    """Which event a key on `candidates` announces. A task's name has no slash."""
    if key and key.startswith(b"draft/"):
        return SuiteDraft
    return PromptsCandidate if key and key.startswith(b"prompts/") else SuiteCandidate


class Regeneration(Document):
    """What deriving a task's suite again would change."""

    parent: str = Field(max_length=100, description="The live version.")
    version: str = Field(max_length=100, description="The version that would replace it.")
    changes: tuple[str, ...] = _if_set((), "The differences in words.")


class ChangeRequest(Event):
    """On `registrations.<owner>`, under the key `change/<id>`: a change to a task, or to a source's prompts."""

    id: Name = Field(default_factory=lambda: uuid4().hex, description="Names the generator's answer.")
    task: Name | None = None
    source: Source | None = Field(None, description="In place of a task: the source whose prompts are meant.")
    policy: PolicyChange = Field(default_factory=dict)
    pinned: bool | None = None
    rollback: str | None = Field(None, max_length=100, description="A number, a version or 'previous'. It also pins.")
    removal: Literal["look", "remove", "cleared"] | None = _if_set(
        None, "look: change nothing. cleared: the removed task has no parked record."
    )
    regenerate: Literal["look"] | Regeneration | None = _if_set(
        None, "Or what a look showed, to publish it. With no task, list the owner's."
    )

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        others = (self.source, self.policy or None, self.pinned, self.rollback, self.removal, self.regenerate)
        if (self.removal or self.regenerate) and sum(part is not None for part in others) > 1:
            raise ValueError("a removal or a regeneration is of a task, and comes with no other change")
        if (self.task is None) == (self.source is None) and self.regenerate != "look":
            raise ValueError("a change names either a task or a source")
        if self.policy and self.task is None:
            raise ValueError("only a task has a policy")
        return self


class ChangeAnswer(Event):
    """On `registrations.<owner>`, under the key `answer/<request>`: what the generator did."""

    request: Name
    status: Literal["changed", "unchanged", "refused"]
    reason: str | None = Field(None, description="Why it was refused.")
    live: LiveSuite | LivePrompts | None = Field(None, description="What is now in force, unless refused.")
    removal: Removal | None = _if_set(None, "In place of `live`, for a removed task.")
    sample_is_shared: bool = _if_set(False, "Another task uses the removed task's sample.")
    shared_samples: tuple[str, ...] = _if_set((), "Such ones among its other samples.")
    regeneration: Regeneration | None = _if_set(None, "What a look found.")
    tasks: tuple[Name, ...] = _if_set((), "The owner's tasks; for a removal, those that read the task's gated topic.")


class VerdictEvent(Event):
    """On `verdicts`, under the key `<task>`."""

    task: Name
    batch: str
    source: str
    partition: int
    first_offset: int
    last_offset: int
    rows: int
    undecodable: int = Field(0, description="Records that were quarantined because they could not be decoded.")
    set_aside: int = _if_set(0, "Records that cannot be copied, quarantined by reference.")
    suite_version: str | None
    code_version: str | None = None
    decision: Decision
    checks: int = Field(description="How many constraints were evaluated.")
    results: tuple[Result, ...] = Field(description="The results that were violated or in error.")
    mode: Mode = Field("enforce", description="In shadow mode a rejected batch was delivered all the same.")
    unvalidated: str | None = Field(None, description="Why the batch was delivered without a check.")
    partial: bool = Field(False, description="Only the offending rows were held back, and the task got the others.")
    audited: bool = Field(False, description="The batch was also copied to `audit.<task>`.")
    kept: str | None = Field(None, description="Where the batch is kept for learning, under the storage location.")
    summary: BatchSummary | None = _if_set(
        None, "For the task's history. A busy validator summarises only some batches."
    )

    def batch_summary(self) -> BatchSummary:
        """A batch that was not summarised still counts for the volume."""
        return (self.summary or BatchSummary(rows=self.rows)).model_copy(update={"name": self.batch, "at": self.time})

    @property
    def is_of_whole_batch(self) -> bool:
        """Only then does an outcome under the batch's id tell whether the decision was right."""
        return self.mode != "off" and self.unvalidated is None and self.suite_version is not None and not self.partial


class Release(Event):
    """On `releases`, under the key `<task>/<batch>`: quarantined records were delivered after all."""

    format: Literal[1, 2] = Field(1, description="Format 2 is for a batch that is released in parts.")  # type: ignore[assignment]
    task: Name
    batch: str
    delivered_as: str = Field(description="The id on the released records: the batch's own, if they are all of it.")
    records: int = Field(ge=1)
    by: str = Field(max_length=200, description="The operator, as the command stated it; Kafka does not vouch for it.")
    forced: bool = Field(description="The records were not validated again.")
    suite_version: str | None = Field(description="The suite that was live; unless forced, the records passed it.")
    part: int = _if_set(1, "Counts the releases of this batch.", ge=1)
    held: tuple[int, ...] = _if_set((), "The source offsets that stay in quarantine.")


class Outcome(Event):
    """On `outcomes.<task>`: how the task fared on one batch."""

    batch: str = Field(min_length=1, max_length=400)
    outcome: Literal["succeeded", "failed", "infrastructure_failure"]
    task: Name | None = Field(None, description="If given, it must be the task that the topic names.")
    code_version: str | None = Field(None, max_length=100)
    detail: str | None = Field(None, max_length=2000)
