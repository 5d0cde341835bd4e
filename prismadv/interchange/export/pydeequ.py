"""A Python module that runs a suite in PyDeequ. A suite's text enters it through `repr` alone."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from importlib.resources import files
from string import Template

from prismadv.interchange.export.flattening import FlatSuite
from prismadv.interchange.export.result import Export, InexpressibleError
from prismadv.interchange.export.shapes import least_share
from prismadv.interchange.export.spark_sql import comparison, condition, least_rows, measured_rows
from prismadv.interchange.pydeequ_methods import OF_A_COLUMN, OF_A_PAIR, OF_COLUMNS
from prismadv.predicates import quote_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance, Presence, Quantile, Size, TypeShare
from prismadv.suites.suite import Suite


def export_pydeequ(suite: Suite) -> Export:
    flat = FlatSuite(suite)
    aliases = _aliases(name for constraint in flat.active for name in constraint.columns)
    written, left_out = flat.translate(partial(_statement, aliases.__getitem__))
    module = Template(files(__package__).joinpath("pydeequ_module.txt").read_text(encoding="utf-8"))
    columns = "".join(f"    {name!r}: {alias!r},\n" for name, alias in aliases.items())
    checks = "\n".join(statement for _, statement in written) or "    pass"
    return Export(module.substitute(columns=f"{{\n{columns}}}", checks=checks), left_out, flat.notes)


def _aliases(names: Iterable[str]) -> dict[str, str]:
    aliases: dict[str, str] = {}
    taken: set[str] = set()
    for name in dict.fromkeys(names):
        is_plain = quote_name(name) == name and re.match("[A-Za-z]", name) and name.lower() not in {*taken, "item"}
        aliases[name] = name if is_plain else f"_c{len(aliases)}"
        taken.add(name.lower())
    return aliases


def _statement(alias: Callable[[str], str], constraint: Constraint) -> str:
    arguments = [
        repr(constraint.label),
        f"CheckLevel.{constraint.severity.capitalize()}",
        f"lambda check, rows: {_build(constraint, alias)}",
    ]
    if not isinstance(constraint.metric, Presence):
        arguments += [
            f"reads={[alias(name) for name in constraint.columns]!r}",
            f"over={measured_rows(constraint, alias)!r}",
            f"min_rows={least_rows(constraint)}",
        ]
        arguments += ["optional=True"] * (constraint.if_missing == "not_applicable")
    return "    batch.add(\n" + "".join(f"        {argument},\n" for argument in arguments) + "    )"


def _build(constraint: Constraint, alias: Callable[[str], str]) -> str:
    metric = constraint.metric
    assertion = "lambda value: " + comparison(constraint, "value", f"{constraint.tolerance!r} / rows**0.5")
    columns = [alias(name) for name in metric.reads]
    match metric:
        case Presence(column=name):
            if constraint.min_rows or constraint.tolerance or constraint.where is not None:
                raise InexpressibleError("a column's presence does not depend on the rows there")
            admits = constraint.expectation.admits
            absent = admits(0) or constraint.if_missing == "not_applicable"
            if (admits(1), absent) == (True, False):
                return f"settled(check, {name!r} in batch.fields)"
            return f"settled(check, {admits(1)} if {name!r} in batch.fields else {absent})"
        case TypeShare(type=wanted):
            if least_share(constraint) != 1 or constraint.tolerance or constraint.where is not None:
                raise InexpressibleError("in Spark a whole column has one type, so a share of it has none")
            return f"settled(check, batch.has_type({columns[0]!r}, {wanted!r}))"
        case Size():
            call = f"hasSize({assertion})"
        case Compliance(predicate=predicate):
            call = f"satisfies(batch.sound({condition(predicate, alias)!r}), {constraint.id!r}, {assertion})"
        case Quantile(quantile=quantile):
            call = f"hasApproxQuantile({columns[0]!r}, {quantile!r}, {assertion})"
        case _ if metric.kind in OF_A_PAIR and columns[0] != columns[1]:
            call = f"{OF_A_PAIR[metric.kind]}({columns[0]!r}, {columns[1]!r}, {assertion})"
        case _ if metric.kind in OF_A_COLUMN:
            call = f"{OF_A_COLUMN[metric.kind]}({columns[0]!r}, {assertion})"
        case _ if metric.kind in OF_COLUMNS:
            call = f"{OF_COLUMNS[metric.kind]}({columns!r}, {assertion})"
        case _:
            raise InexpressibleError(f"PyDeequ has no check with the meaning of {metric.kind}")
    return f"check.{call}" + ("" if constraint.where is None else f".where({condition(constraint.where, alias)!r})")
