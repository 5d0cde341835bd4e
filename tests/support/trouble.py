"""Suites that really go wrong, and a look at the processes that evaluate them."""

import json
from contextlib import suppress
from pathlib import Path

from prismadv.suites.suite import Suite


def hard_rows(count):
    return [json.dumps({"n": number + 1, "text": "a" * (80 + number) + "!"}).encode() for number in range(count)]


def slow_suite(task, checks=200):
    """On `hard_rows` each check backtracks: for ever on Spark, and a quarter second a row on the embedded engine."""
    predicates = [rf"text RLIKE '^(a|aa)+\\1\\1({number})?$'" for number in range(checks)]
    constraints = [{"label": text, "metric": {"kind": "compliance", "predicate": text}} for text in predicates]
    return Suite.model_validate({"task": task, "constraints": constraints})


def faulty_suite(task):
    metric = {"kind": "membership", "columns": ["n"], "reference": "unconfigured"}
    return Suite.model_validate({"task": task, "constraints": [{"label": "known", "metric": metric}]})


def processes():
    """For each living process its parent's id and its command."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                found[int(folder.name)] = int(parent), (folder / "cmdline").read_bytes()
    return found


def children(parent, named=b"validator.worker"):
    return {pid for pid, (its_parent, command) in processes().items() if its_parent == parent and named in command}
