"""Pairs of a consumer and a mutated record, each with what really happened and what the suite said."""

import json
from collections import Counter
from dataclasses import dataclass
from random import Random
from traceback import walk_tb

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables.records import decode_records

from .consumers import random_consumer
from .mutations import Mutation, mutate
from .running import crash_of
from .shapes import draw, random_shape

SAMPLE_SIZE = 40
MUTATIONS = 20
ATTEMPTS = 20
OUTCOMES = {(True, True): "caught", (True, False): "missed", (False, True): "false alarm", (False, False): "passed"}


@dataclass(frozen=True)
class Pair:
    number: int  # Of the consumer.
    code: str
    mutation: Mutation
    crash: str | None
    rejected: bool
    fired: tuple

    @property
    def outcome(self):
        return OUTCOMES[self.crash is not None, self.rejected]

    @property
    def agrees(self):
        return self.outcome in ("caught", "passed")

    def __str__(self):
        code = "\n".join(line for line in self.code.splitlines() if line)
        return (
            f"--- consumer {self.number}: {self.outcome}\n{code}\n# {self.mutation.description}\n"
            f"# in {json.dumps(self.mutation.record)}\n# {self.crash or 'fired: ' + '; '.join(self.fired)}"
        )


def encode(records):
    return [json.dumps(record).encode() for record in records]


def scenario(seed, number, file):
    """A consumer that works on its sample, written to `file`; the sample; and mutations. No other number matters."""
    random = Random(f"{seed}/{number}")
    shape, envelope = random_shape(random)
    sample = [draw(random, shape) for _ in range(SAMPLE_SIZE)]
    for _ in range(ATTEMPTS):
        consumer = random_consumer(random, shape, envelope)
        file.write_text(consumer.code)
        if (crash := crash_of(file, encode(sample))) is None:
            return consumer, sample, [mutate(random, sample, consumer.reads) for _ in range(MUTATIONS)]
    raise AssertionError(f"no consumer works on sample {number} of seed {seed}") from crash


def compare(seed, numbers, folder):
    file = folder / "task.py"
    for number in numbers:
        consumer, sample, mutations = scenario(seed, number, file)
        try:
            table, _ = decode_records(encode(sample))
            validator = Validator([generate_suite(Task(name="task", file=file.name, code=consumer.code), table)])
            for mutation in mutations:
                values = encode([mutation.record])
                batch, undecodable = decode_records(values)
                assert not undecodable
                [verdict] = validator.validate(batch, rows_named=0)
                fired = tuple(result.label for result in verdict.violations if result.severity == "error")
                crash = _described(crash_of(file, values), file)
                yield Pair(number, consumer.code, mutation, crash, verdict.decision == "reject", fired)
        except Exception as error:
            error.add_note(f"for consumer {number} of seed {seed}:\n{consumer.code}")
            raise


def _described(error, file):
    if error is None:
        return None
    *_, line = (line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == str(file))
    return f"{type(error).__name__}: {error}, at: {file.read_text().splitlines()[line - 1].strip()}"


def report(pairs, shown):
    """The first disagreement of up to `shown` consumers, and then the counts."""
    first = {}
    for pair in pairs:
        if not pair.agrees:
            first.setdefault(pair.number, pair)
    counts = Counter(pair.outcome for pair in pairs)
    summary = ", ".join(f"{outcome} {counts[outcome]}" for outcome in OUTCOMES.values())
    agreement = sum(pair.agrees for pair in pairs) / len(pairs)
    totals = (
        f"{summary}: {agreement:.2%} of {len(pairs)} pairs agree, and {len(first)} consumers have one that does not"
    )
    return "\n".join([*map(str, list(first.values())[:shown]), totals])
