"""A record is held back exactly when the real library refuses it."""

import json
import subprocess
import sys
import textwrap

import pytest

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables import read_sample
from prismadv.tables.records import decode_records

ABSENT = object()
SAMPLE = [
    {"code": f"P-{n}", "count": n, "weight": n + 0.5, "fragile": n % 2 == 0, "note": "ok", "sent": "2024-03-05"}
    for n in range(1, 9)
]
VALUES = [ABSENT, None, True, 1, -7, 2.5, 10**20, "12", "heavy", "2024-02-03", [4, 5], {"a": 1}]
CHANGES = [*((name, value) for name in SAMPLE[0] for value in VALUES), ("colour", "red")]

LOOP = """
import json
from kafka import KafkaConsumer
for message in KafkaConsumer("parcels"):
    handle(json.loads(message.value))
"""
RUNNER = """
import json, sys
failed = []
for record in json.load(sys.stdin):
    try:
        handle(record)
        failed.append(False)
    except Exception:
        failed.append(True)
print(json.dumps(failed))
"""
ALCHEMY = """
from typing import Optional
from sqlalchemy import Boolean, Column, Float, Integer, JSON, String, Table, create_engine, insert, select, update
from sqlalchemy.exc import IntegrityError, SQLAlchemyError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

class Base(DeclarativeBase):
    pass

class Noted:
    note: Mapped[str] = mapped_column(default="none")

class Parcel(Noted, Base):
    __tablename__ = "parcels"
    id: Mapped[int] = mapped_column(primary_key=True)
    code = Column(String(8), nullable=False)
    count: Mapped[int]
    weight: Mapped[Optional[float]]
    fragile = Column(Boolean)
    sent = Column(JSON, nullable=True)

scans = Table("scans", Base.metadata, Column("code", String, nullable=False), Column("weight", Float))
engine = create_engine("sqlite://")
Base.metadata.create_all(engine)
with Session(engine) as first:
    first.add(Parcel(id=1, code="A", count=1))
    first.commit()

def handle(record):
    with Session(engine) as session:
"""
DJANGO = """
import django
from django.conf import settings
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
django.setup()
from django.db import connection, models

class Parcel(models.Model):
    code = models.CharField(max_length=8, choices=[("A", "A")])
    count = models.PositiveIntegerField()
    weight = models.FloatField(null=True)
    fragile = models.BooleanField(default=False)
    note = models.JSONField(null=True)
    sent = models.DateField()

    class Meta:
        app_label = "depot"

with connection.schema_editor() as editor:
    editor.create_model(Parcel)
Parcel.objects.create(code="A", count=1, sent="2024-01-01")

def handle(record):
    if True:
"""
PLAIN = """
import csv, io, os
from confluent_kafka import Producer
from prometheus_client import Counter, Gauge
parcels, weights = Counter("parcels", "Seen."), Gauge("weight", "The last.")

def handle(record):
    if True:
"""
FIND = "parcel = session.get(Parcel, 1)\n"
CONSUMERS = {
    "unpacked": (ALCHEMY, "session.add(Parcel(**record)); session.commit()"),
    "keywords": (ALCHEMY, "session.add_all([Parcel(code=record['code'], count=record.get('count'))]); session.flush()"),
    "no flush in sight": (ALCHEMY, "with session.begin():\n    session.merge(Parcel(**record))"),
    "never added": (ALCHEMY, "Parcel(code=record.get('code')); session.commit()"),
    "mended before the flush": (
        ALCHEMY,
        "parcel = Parcel(code=record.get('code'), count=1); session.add(parcel); parcel.code = 'B'; session.commit()",
    ),
    "caught at the commit": (
        ALCHEMY,
        "session.add(Parcel(**record))\ntry:\n    session.commit()\nexcept IntegrityError:\n    session.rollback()",
    ),
    "caught too early": (
        ALCHEMY,
        "try:\n    session.add(Parcel(**record))\nexcept SQLAlchemyError:\n    pass\nsession.commit()",
    ),
    "loaded": (ALCHEMY, FIND + "if parcel:\n    parcel.note = record.get('note')\nsession.flush()"),
    "loaded, with a guard": (
        ALCHEMY,
        FIND + "if record.get('note') is not None:\n    parcel.note = record['note']\nsession.flush()",
    ),
    "set in a loop": (
        ALCHEMY,
        "parcel = session.execute(select(Parcel).where(Parcel.id == 1)).scalar_one()\n"
        "for key, value in record.items():\n    setattr(parcel, key, value)\nsession.flush()",
    ),
    "found or made": (
        ALCHEMY,
        "parcel = session.query(Parcel).filter_by(id=0).first()\n"
        "if parcel is None:\n    parcel = Parcel(code='B')\n    session.add(parcel)\n"
        "parcel.count = record.get('count')\nsession.flush()",
    ),
    "core": (ALCHEMY, "session.execute(scans.insert().values(code=record.get('code'), weight=record.get('weight')))"),
    "statement": (ALCHEMY, "session.execute(insert(Parcel).values(**record))"),
    "update": (ALCHEMY, "session.execute(update(Parcel).where(Parcel.id == 1).values(note=record.get('note')))"),
    "bulk": (ALCHEMY, "session.execute(insert(Parcel), [record])"),
    "mappings": (ALCHEMY, "session.bulk_insert_mappings(Parcel, [record])"),
    "django save": (DJANGO, "Parcel(**record).save()"),
    "django create": (DJANGO, "Parcel.objects.create(code=record.get('code'), count=1, sent=record['sent'])"),
    "django defaults": (DJANGO, "Parcel.objects.get_or_create(pk=None, defaults=record)"),
    "django bulk": (DJANGO, "Parcel.objects.bulk_create([Parcel(**own) for own in [record]])"),
    "django update": (DJANGO, "Parcel.objects.filter(pk=1).update(**record)"),
    "django lookup": (DJANGO, "Parcel.objects.filter(count=record.get('count')).first()"),
    "django some fields": (
        DJANGO,
        "parcel = Parcel.objects.get(pk=1); parcel.count = record.get('count'); parcel.code = record.get('code')\n"
        "parcel.save(update_fields=['code'])",
    ),
    "csv": (PLAIN, f"csv.DictWriter(io.StringIO(), {list(SAMPLE[0])}).writerow(record)"),
    "csv that ignores": (PLAIN, "csv.DictWriter(io.StringIO(), ['code'], extrasaction='ignore').writerows([record])"),
    "text file": (PLAIN, "with open(os.devnull, 'a') as out:\n    out.write(record.get('code'))"),
    "metrics": (PLAIN, "parcels.inc(record['count']); weights.set(record['weight'])"),
}


def changed(name, value):
    return {key: own for key, own in (SAMPLE[0] | {name: value}).items() if own is not ABSENT}


def gate_for(code, tmp_path):
    (tmp_path / "sample.jsonl").write_text("\n".join(map(json.dumps, SAMPLE)))
    task = Task(name="task", file="task.py", code=code + LOOP)
    validator = Validator([generate_suite(task, read_sample(tmp_path / "sample.jsonl"))])

    def holds_back(*records):
        table, _ = decode_records([json.dumps(record).encode() for record in records], validator.columns)
        return validator.validate(table)[0].decision == "reject"

    return holds_back


@pytest.mark.parametrize("name", CONSUMERS)
def test_verdicts_agree_with_the_library(name, tmp_path):
    start, body = CONSUMERS[name]
    code = start + textwrap.indent(body, " " * 8) + "\n"
    records = [changed(*change) for change in CHANGES]
    run = subprocess.run(
        [sys.executable, "-c", code + RUNNER], input=json.dumps(records), capture_output=True, text=True, check=True
    )
    outcomes, holds_back = list(zip(records, json.loads(run.stdout), strict=True)), gate_for(code, tmp_path)
    harmless = [record for record, failed in outcomes if not failed]
    assert harmless
    assert not holds_back(*harmless), [record for record in harmless if holds_back(record)]
    assert [record for record, failed in outcomes if failed and not holds_back(record)] == []


SERVER = """
import enum
from sqlalchemy import Column, DateTime, Enum, Integer, String, create_engine
from sqlalchemy.orm import declarative_base, sessionmaker
Base = declarative_base()
class Note(str, enum.Enum):
    OK = "ok"
class Parcel(Base):
    __tablename__ = "parcels"
    code = Column(String(8), primary_key=True)
    count = Column(Integer)
    note = Column(Enum(Note))
session = sessionmaker(create_engine(URL))()
def handle(record):
    session.add(Parcel(code=record["code"], count=record["count"], note=record["note"]))
    session.commit()
"""


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("'postgresql://db/depot'", [True, True, True, True]),
        ("'sqlite://'", [False, False, False, True]),
        ("input()", [True, True, False, True]),
    ],
)
def test_the_url_says_which_limits_count(url, expected, tmp_path):
    records = [changed("code", "P" * 9), changed("count", 2**31), changed("count", "many"), changed("note", "lost")]
    holds_back = gate_for(SERVER.replace("URL", url), tmp_path)
    assert list(map(holds_back, [SAMPLE[0], *records])) == [False, *expected]


OTHER_LIBRARIES = {
    "peewee": """
import peewee
database = peewee.SqliteDatabase(":memory:")
class Parcel(peewee.Model):
    code = peewee.CharField(max_length=8)
    count = peewee.IntegerField(null=True)
    class Meta:
        database = database
def handle(record):
    Parcel.create(code=record["code"], count=record["count"])
""",
    "tortoise": """
from tortoise import fields, models
class Parcel(models.Model):
    code = fields.CharField(max_length=8)
    count = fields.IntField(null=True)
async def handle(record):
    await Parcel.create(code=record["code"], count=record["count"])
""",
    "mongoengine": """
from mongoengine import Document, IntField, StringField
class Parcel(Document):
    code = StringField(max_length=8, required=True)
    count = IntField(min_value=0)
def handle(record):
    Parcel(code=record["code"], count=record["count"]).save()
""",
}
ODD = {
    "no code": changed("code", None),
    "long code": changed("code", "P" * 9),
    "number as code": changed("code", 7),
    "no count": changed("count", None),
    "negative count": changed("count", -7),
    "word as count": changed("count", "heavy"),
    "list as count": changed("count", [4, 5]),
}


@pytest.mark.parametrize(
    ("library", "refused"),
    [
        ("peewee", ["no code", "list as count"]),
        ("tortoise", ["no code", "long code", "word as count", "list as count"]),
        ("mongoengine", ["no code", "long code", "number as code", "negative count", "word as count", "list as count"]),
    ],
)
def test_each_other_library_has_its_own_limits(library, refused, tmp_path):
    """These are not installed. The lists are what peewee 4.5, Tortoise ORM 1.1 and MongoEngine 0.29 refused."""
    holds_back = gate_for(OTHER_LIBRARIES[library], tmp_path)
    assert [name for name, record in ODD.items() if holds_back(record)] == refused
