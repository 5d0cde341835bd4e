"""A topic of bicycle rentals, its consumers, and `prismadv impact` on them."""

import copy
import json
import random
import textwrap
from functools import cache

from click.testing import CliRunner

from prismadv.assessment import Consumer
from prismadv.cli.main import cli
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables import read_sample
from prismadv_services.commands.impact import impact

LOOP = """\
import json
from confluent_kafka import Consumer
consumer = Consumer({})
while True:
    event = json.loads(consumer.poll().value())
"""
HANDLERS = {
    "billing": """
        if event["type"] == "booked":
            total = sum(bike["hours"] * bike["rate"] + (1 if bike.get("helmet") else 0) for bike in event["bikes"])
            total += {"day": 1.0, "month": 0.5, "year": 0.0}[event["rider"]["plan"]]
            print(total * (0.9 if event.get("voucher") == "SPRING" else 1))
    """,
    "texts": """
        print(event["rental_id"].upper(), event["rider"].get("phone"), event.get("nickname"))
    """,
    "fleet": """
        if event["type"] == "returned":
            print(event.get("distance_km", 0) > 30, event["depot"] == "north")
    """,
}


def rentals(count=200, seed=1):
    chance, events = random.Random(seed), []
    for number in range(count):
        event = {"type": chance.choice(["booked", "booked", "returned", "cancelled"]), "rental_id": f"r-{number}"}
        event["rider"] = {"id": chance.randint(1, 90), "plan": chance.choice(["day", "month", "year"])}
        event["depot"] = chance.choice(["north", "south"])
        if chance.random() < 0.8:
            event["rider"]["phone"] = f"+49{chance.randrange(10**8)}"
        if event["type"] == "booked":
            event["bikes"] = [_bike(chance) for _ in range(chance.randint(1, 3))]
            if chance.random() < 0.4:
                event["voucher"] = chance.choice(["SPRING", "FRIEND"])
        if event["type"] == "returned":
            event["distance_km"] = round(chance.uniform(1, 40), 1)
        events.append(event)
    return events


def _bike(chance):
    bike = {"hours": chance.randint(1, 8), "rate": round(chance.uniform(2, 9), 2)}
    return bike | ({"helmet": True} if chance.random() < 0.5 else {})


def renamed(records, old, new):
    return json.loads(json.dumps(records).replace(json.dumps(old), json.dumps(new)))


def edited(records, edit):
    copies = copy.deepcopy(records)
    for record in copies:
        edit(record)
    return copies


def write_records(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(file)


def consumer_of(name, handler, sample):
    code = LOOP + textwrap.indent(textwrap.dedent(handler).lstrip("\n"), "    ")
    return Consumer(
        name, None, None, generate_suite(Task(name=name, file=f"{name}.py", code=code), read_sample(sample))
    )


@cache
def shop(folder):
    """The sample's file, and the three consumers."""
    sample = write_records(folder / "rentals.jsonl", rentals())
    return sample, [consumer_of(name, handler, sample) for name, handler in HANDLERS.items()]


def run(*arguments, **options):
    """Under the root command, which turns errors into status 2."""
    root = type(cli)(built_in={"impact": f"{impact.callback.__module__}:impact"}, added="none")
    return CliRunner().invoke(root, ["impact", *map(str, arguments)], catch_exceptions=False, **options)


def verdicts(found):
    """Those that are not safe."""
    return {consumer.task: consumer.verdict for consumer in found.consumers if consumer.verdict != "safe"}


def first_finding(found, task):
    return next(consumer for consumer in found.consumers if consumer.task == task).findings[0]
