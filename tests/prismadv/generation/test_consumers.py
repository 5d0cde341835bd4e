"""Twins that go record by record. Each is really run, on stand-ins for the Kafka clients."""

import json
import re
import runpy
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables import read_sample, read_table
from tests.support.generation import decision, suite_for, with_first

IMPORTS = """import dataclasses, enum, ipaddress, itertools, json, operator, typing, uuid
from typing import Annotated, Literal
from confluent_kafka import Consumer
from kafka import KafkaConsumer
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_validator
"""
EVENTS = "events = (message.value for message in KafkaConsumer('t', value_deserializer=json.loads))\n"
PARCELS = [
    {
        "id": f"{i:032x}",
        "kind": ("box", "tube")[i % 2],
        "grams": 100 + i,
        "pieces": 1 + i % 3,
        "to": {"zone": 1 + i % 4},
        "tags": ["a"],
        "host": f"10.0.0.{i}",
        "note": "n",
    }
    for i in range(1, 13)
]
ABSENT = object()
# A fault, and code in which the robust twin has the lines that start with a plus, and the fragile those with a minus.
TWINS = {
    "a deserializer": (
        {"pieces": 0},
        """
        for part in KafkaConsumer("t", value_deserializer=lambda raw: json.loads(raw.decode())).poll().values():
            for entry in part:
        +        if entry.value["pieces"]:
                    print(1 / entry.value["pieces"])""",
    ),
    "a poll loop that logs and goes on": (
        {"pieces": 0},
        """
        consumer = Consumer({})
        while (msg := consumer.poll(1)) is not None:
            try:
                print(1 / json.loads(msg.value())["pieces"])
        -    except KeyError as error:
        +    except ArithmeticError as error:
                print(error)""",
    ),
    "an error that is raised anew": (
        {"pieces": 0},
        """
        class Refused(Exception): ...
        -class Empty(Exception): ...
        +class Empty(Refused): ...
        def share(e):
            try:
                return 1 / e["pieces"]
            except ZeroDivisionError as error:
                raise Empty from error
        for e in events:
            try:
                share(e)
            except Refused:
                continue""",
    ),
    "a decorator that catches": (
        {"pieces": 0},
        """
        def safe(function):
            def inner(*args):
                try:
                    return function(*args)
                except Exception:
                    return None
            return inner
        +@safe
        def share(e):
            return 1 / e["pieces"]
        print([share(e) for e in events])""",
    ),
    "a key that is tested first": (
        {"grams": ABSENT},
        """
        for e in events:
            if "grams" not in e:
        -        raise ValueError
        +        continue
            print(e["grams"])""",
    ),
    **{
        f"keys tested by {test}": (
            {"grams": ABSENT},
            f"""
            for e in events:
                if {test}:
            -        raise ValueError
            +        continue
                print(e["grams"] + e["pieces"])""",
        )
        for test in (
            "not all(key in e for key in ('grams', 'pieces'))",
            "not {'grams', 'pieces'} <= e.keys()",
            "{'grams', 'pieces'} - set(e)",
            "[key for key in ('grams', 'pieces') if e.get(key) is None]",
        )
    },
    "a list of errors": (
        {"pieces": 0},
        """
        for e in events:
            errors = []
            if e["grams"] < 0:
                errors.append("light")
        +    if e["pieces"] < 1:
        +        errors.append("empty")
            if not errors:
                print(e["grams"] / e["pieces"])""",
    ),
    "a loop over fields": (
        {"pieces": None},
        """
        -WANTED = ["grams"]
        +WANTED = ["grams", "pieces"]
        for e in events:
            for key in WANTED:
                if e.get(key) is None:
                    break
            else:
                print(e["grams"] + e["pieces"])""",
    ),
    "an optional object": (
        {"to": None},
        """
        for e in events:
            to = e.get("to")
        +    if to:
        -    if e:
                print(to["zone"] + 1)""",
    ),
    **{
        f"a default from {fill}": ({"grams": ABSENT}, f"for e in events:\n+    {fill}\n    print(e['grams'] + 1)")
        for fill in ("e.setdefault('grams', 1)", "e = {'grams': 1, **e}", "e.update(grams=e.pop('grams', 1))")
    },
    "None from get": (
        {"grams": ABSENT},
        """
        -print([float(e.get("grams")) for e in events])
        +print([float(e.get("grams", 0)) for e in events])""",
    ),
    "a parser that gives None": (
        {"pieces": 0},
        """
        class Parcel(typing.NamedTuple):
            grams: int
            pieces: int
        def parse(e):
            if e["kind"] == "letter":
                return None
        +    if not e["pieces"]:
        +        return None
            return Parcel(e["grams"], e["pieces"])
        print([grams / pieces for grams, pieces in (p for p in map(parse, events) if p is not None)])""",
    ),
    "a record as keywords": (
        {"to": {"zone": 0}},
        """
        def rate(grams, to, **others):
        -    return grams / to["zone"]
        +    return grams / (to["zone"] or 1)
        print([rate(**e) for e in events])""",
    ),
    "a dataclass from its own fields": (
        {"grams": ABSENT},
        """
        @dataclasses.dataclass
        class Parcel:
        -    grams: int
        +    grams: int = 0
        names = [field.name for field in dataclasses.fields(Parcel)]
        parcels = [Parcel(**{k: v for k, v in e.items() if k in names}) for e in events]""",
    ),
    "a member of an enum": (
        {"pieces": 0},
        """
        class Kind(enum.StrEnum):
            BOX = enum.auto()
            TUBE = enum.auto()
        -print([1 / e["pieces"] for e in events if Kind(e["kind"]) is Kind.TUBE])
        +print([1 / e["pieces"] for e in events if Kind(e["kind"]) is Kind.BOX])""",
    ),
    "a table of handlers": (
        {"kind": "sack"},
        """
        handlers = {}
        def on(kind):
            def register(function):
                handlers[kind] = function
                return function
            return register
        @on("box")
        @on("tube")
        def weigh(e):
            return e["grams"]
        for e in events:
            handler = handlers.get(e["kind"])
        +    if handler is None:
        +        continue
            handler(e)""",
    ),
    "a method by its name": (
        {"pieces": 0},
        """
        class Sorter:
            def take(self, e):
                return getattr(self, f"on_{e['kind']}")(e)
            def on_box(self, e):
                return 1 / e["pieces"]
        -    on_tube = on_box
        +    def on_tube(self, e): ...
        print([Sorter().take(e) for e in events])""",
    ),
    "patterns": (
        {"to": {"zone": 0}},
        """
        for e in events:
            match e:
                case {"kind": "box"}:
                    pass
        +        case {"to": {"zone": 0}}:
        +            pass
                case {"kind": "tube" | "roll", "to": {"zone": zone}}:
                    print(1 / zone)""",
    ),
    "a pattern on a pair": (
        {"pieces": 0},
        """
        for e in events:
            match e["kind"], e["pieces"]:
        -        case "tube", count:
        +        case "tube", count if count > 0:
                    print(1 / count)""",
    ),
    "a model's limits": (
        {"grams": 0},
        """
        class Parcel(BaseModel):
        -    weight: int = Field(..., alias="grams", gt=0)
        +    weight: int = Field(..., alias="grams", ge=0)
        print([Parcel.model_validate_json(message.value) for message in KafkaConsumer("t")])""",
    ),
    "a nested model": (
        {"to": {"zone": None}},
        """
        class Address(BaseModel):
        -    zone: Annotated[int, Field(le=9)]
        +    zone: Annotated[int, Field(le=9)] | None
        class Parcel(BaseModel):
            to: Address
        print([Parcel(**e) for e in events])""",
    ),
    "a validator that mends": (
        {"kind": "TUBE"},
        """
        class Parcel(BaseModel):
            kind: Literal["box", "tube"]
        +    @field_validator("kind", mode="before")
        +    def lowered(cls, value):
        +        return value.lower()
        print([Parcel(**e) for e in events])""",
    ),
    "a validator that refuses": (
        {"pieces": 0},
        """
        class Parcel(BaseModel):
            pieces: int
            @field_validator("pieces")
            def some(cls, value):
                assert value > 0
                return value
        def parse(e):
            try:
                return Parcel(**e)
        -    except KeyError:
        +    except ValidationError:
                return None
        print([1 / parcel.pieces for parcel in map(parse, events) if parcel])""",
    ),
    "a union of models": (
        {"pieces": 0},
        """
        class Box(BaseModel):
            kind: Literal["box"]
            pieces: int
        class Tube(BaseModel):
            kind: Literal["tube"]
            pieces: int
        for parcel in map(TypeAdapter(Box | Tube).validate_python, events):
            match parcel:
        -        case Tube(pieces=count):
        +        case Box(pieces=count):
                    print(1 / count)""",
    ),
    "the first key of a family": (
        {"pieces": None},
        """
        for e in events:
            for key, value in e.items():
        -        if key.startswith("p"):
        +        if key.startswith(("g", "p")):
                    break
            print(value + 1)""",
    ),
    "attrs": (
        {"grams": "100"},
        """
        import attrs
        @attrs.define
        class Parcel:
        -    grams: int = attrs.field(validator=attrs.validators.instance_of(int))
        +    grams: int = attrs.field(validator=attrs.validators.instance_of(int), converter=int)
        print([Parcel(e["grams"]) for e in events])""",
    ),
    "a JSON Schema": (
        {"tags": [1]},
        """
        import jsonschema
        -TAG = {"type": "string"}
        +TAG = {"type": ["string", "integer"], "minimum": 1}
        for e in events:
            jsonschema.validate(e, {"required": ["id"], "properties": {"tags": {"type": "array", "items": TAG}}})""",
    ),
    "an exact type": (
        {"grams": True},
        """
        for e in events:
        -    assert type(e["grams"]) is int
        +    assert isinstance(e["grams"], int)""",
    ),
    "a UUID": ({"id": "17"}, "-print([uuid.UUID(e['id']) for e in events])\n+print([e['id'] for e in events])"),
    "an address": (
        {"host": "10.0.0.256"},
        "-print([ipaddress.ip_address(e['host']) for e in events])\n+print([e['host'] for e in events])",
    ),
    "a list in a record": (
        {"tags": None},
        "-print([t for e in events for t in e['tags']])\n+print([t for e in events for t in e['tags'] or []])",
    ),
    "itertools": (
        {"pieces": 0},
        """
        for _, run in itertools.groupby(itertools.islice(itertools.chain(events), 50), operator.itemgetter("kind")):
        -    print([divmod(e["grams"], e["pieces"]) for e in run])
        +    print([divmod(e["grams"], e["pieces"] or 1) for e in run])""",
    ),
}


def write(records):
    lines = [json.dumps({name: value for name, value in record.items() if value is not ABSENT}) for record in records]
    Path("parcels.jsonl").write_text("\n".join(lines))


def crashes(code, monkeypatch):
    values = Path("parcels.jsonl").read_bytes().splitlines()

    class KafkaConsumer(list):
        def __init__(self, topic, value_deserializer=bytes):
            super().__init__(SimpleNamespace(value=value_deserializer(value)) for value in values)

        def poll(self):
            return {0: self}

    waiting = (SimpleNamespace(value=lambda value=value: value) for value in values)
    consumer = SimpleNamespace(poll=lambda timeout: next(waiting, None))
    Path("task.py").write_text(code)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "kafka", SimpleNamespace(KafkaConsumer=KafkaConsumer))
        patch.setitem(sys.modules, "confluent_kafka", SimpleNamespace(Consumer=lambda settings: consumer))
        try:
            runpy.run_path("task.py")
        except Exception:
            return True
    return False


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("style", TWINS)
def test_a_suite_rejects_what_the_consumer_crashes_on(style, robust, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fault, body = TWINS[style]
    lines = re.sub(r"(?m)^-.*|^\+" if robust else r"(?m)^\+.*|^-", "", textwrap.dedent(body))
    code = IMPORTS + EVENTS * ("events" in body) + lines
    write(PARCELS)
    suite = generate_suite(Task(name="task", file="task.py", code=code), read_sample("parcels.jsonl"))
    assert not suite.notes
    for change, harmful in (({"note": None}, False), (fault, not robust)):
        changed = len(PARCELS) if ABSENT in change.values() else 1
        write([parcel | change for parcel in PARCELS[:changed]] + PARCELS[changed:])
        [verdict] = Validator([suite]).validate(read_table("parcels.jsonl", suite.input))
        assert (crashes(code, monkeypatch), verdict.decision == "reject") == (harmful, harmful)


UNRUNNABLE = {
    "the gate's client": """
        from prismadv import GatedConsumer
        for batch in GatedConsumer("t"):
            try:
                with batch:
                    print([1 / r["pieces"] for r in batch.records if r["kind"] == {kind!r}])
            except Exception:
                continue""",
    "a Faust agent": """
        @app.agent(topic)
        async def weigh(stream):
            async for parcel in stream.group_by(Parcel.kind):
                if parcel.kind == {kind!r}:
                    yield 1 / parcel.pieces""",
    "a handler that takes a model": """
        from pydantic import BaseModel
        class Parcel(BaseModel):
            kind: str
            count: int = Field(alias="pieces")
        def handle(parcel: Parcel):
            return parcel.kind == {kind!r} and 1 / parcel.count""",
    "a callback that takes a message": """
        def handle(msg):
            return 1 / msg.value["pieces"] if msg.value["kind"] == {kind!r} else 0""",
    "a fragment about one record": """
        if parcel.kind == {kind!r}:
            share = 1 / parcel.pieces""",
}


@pytest.mark.parametrize(("kind", "expected"), [("box", "reject"), ("tube", "pass")])
@pytest.mark.parametrize("style", UNRUNNABLE)
def test_a_need_holds_on_the_records_that_reach_it(style, kind, expected):
    parcels = {"kind": ["box", "tube"], "pieces": [2, 3]}
    suite = suite_for(UNRUNNABLE[style].format(kind=kind), parcels)
    assert decision(suite, with_first(parcels, pieces=0)) == expected


@pytest.mark.parametrize(
    ("kinds", "fault", "harmful"),
    [(("box",), {}, False), (("box", "tube"), {}, False), (("box", "tube"), {"length": ABSENT}, True)],
)
def test_a_key_is_needed_only_when_its_kind_of_record_comes(kinds, fault, harmful, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = IMPORTS + EVENTS + 'print([e["length"] if e["kind"] == "tube" else e["grams"] for e in events])'
    parcels = [parcel | {"length": 50 if parcel["kind"] == "tube" else ABSENT} for parcel in PARCELS]
    write(parcels)
    suite = generate_suite(Task(name="task", file="task.py", code=code), read_sample("parcels.jsonl"))
    write([parcel | fault for parcel in parcels if parcel["kind"] in kinds])
    [verdict] = Validator([suite]).validate(read_table("parcels.jsonl", suite.input))
    assert (crashes(code, monkeypatch), verdict.decision == "reject") == (harmful, harmful)
