"""Small suites written inline, and the gist of their verdicts."""

import polars as pl

from prismadv import Suite, Validator

_SETTINGS = {"where", "severity", "min_rows", "tolerance", "if_missing"}


def check(kind, expect="== 1", **fields):
    metric = {"kind": kind} | {key: value for key, value in fields.items() if key not in _SETTINGS}
    return {"label": kind, "metric": metric, "expect": expect} | {key: fields[key] for key in _SETTINGS & fields.keys()}


def holds(predicate, expect="== 1", **settings):
    return check("compliance", expect, predicate=predicate, **settings)


def suite(*constraints, task="task"):
    return Suite.model_validate({"task": task, "constraints": constraints})


def run(engine, table, *constraints, references=None):
    validator = Validator([suite(*constraints)], engine, references)
    [verdict] = validator.validate(pl.DataFrame(table) if type(table) is dict else table)
    return verdict


def findings(verdict):
    return [(result.status, result.observed, [row.row for row in result.offending_rows]) for result in verdict.results]
