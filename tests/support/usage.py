"""Consumers of one nested order topic, and records for them."""

from prismadv.assessment import Consumer
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.suites.suite import CodeLine, FieldCoverage, Suite
from prismadv.tables import table_of_records

ORDERS = [
    {
        "type": ("created", "refunded")[n % 2],
        "id": n,
        "customer": {"name": f"name {n}", "tier": n % 3},
        "items": [{"sku": f"s{n}", "qty": n + 1, "sizes": [1, n]}] * (1 + n % 3),
        "refund": {"amount": n + 0.5, "cause": "late"},
    }
    for n in range(24)
]
_START = """import json
from kafka import KafkaConsumer
for m in KafkaConsumer("orders"):
    r = json.loads(m.value)
"""
CODE = {
    "billing": """
    print(r["customer"]["name"].upper())
    if r["type"] == "created":
        for item in r["items"]:
            print(100 / item["qty"])
    elif r["type"] == "refunded":
        print(r["refund"]["amount"] + 1)
""",
    "mailer": """
    print(json.dumps(r["customer"]))
""",
    "packing": """
    if r.get("type") != "refunded":
        print(r["items"][0]["sizes"][1] - 1)
        for item in r["items"]:
            for size in item.get("sizes", []):
                print(size - 1)
""",
}


def generated(folder, name, body=None):
    (folder / f"{name}.py").write_text(_START + (body or CODE[name]).lstrip("\n"))
    return Consumer(name, "shop", None, generate_suite(load_task(folder / f"{name}.py"), table_of_records(ORDERS)))


def written(name, *constraints, lost=(), owner=None):
    """As if its code had been followed, apart from the fields that are `lost`."""
    line = CodeLine(file=f"{name}.py", line=3, code="handle(r)")
    coverage = [FieldCoverage(field=field, status="checked", line=line) for c in constraints for field in c.columns]
    coverage += [FieldCoverage(field=field, status="lost", line=line, reason="an unknown call") for field in lost]
    return Consumer(name, owner, None, Suite(task=name, constraints=constraints, coverage=coverage))
