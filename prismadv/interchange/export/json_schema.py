"""A JSON Schema (2020-12) for one record. It refuses only what the demands refuse."""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import count, zip_longest
from typing import Any

from prismadv.interchange.export.record_logic import (
    SORTS,
    Junction,
    Keywords,
    Statement,
    Values,
    all_of,
    any_of,
    leaves,
    negated,
    values,
)
from prismadv.interchange.export.record_rules import RecordRule, RecordRules
from prismadv.interchange.export.result import PARTLY, Export, InexpressibleError, listed
from prismadv.predicates.paths import FieldPath
from prismadv.suites.constraints.constraint import Constraint

Schema = bool | dict[str, Any]

_MAX_CASES = 64
_TYPES = ("null", "boolean", "number", "string", "array", "object")
_OF_ANY_TYPE = {"type", "enum", "not"}


def json_schema_of(constraints: Sequence[Constraint], title: str, description: str | None = None) -> Export:
    rules = RecordRules(constraints)
    schema: Schema = {"type": "object"}
    left_out = []
    for constraint in constraints:
        try:
            rule = rules.rule(constraint)
            written = _schema_of(rule)
        except InexpressibleError as reason:
            left_out.append((constraint, str(reason)))
            continue
        schema = _both(schema, written)
        if rule.gaps:
            left_out.append((constraint, PARTLY * (written is not True) + "; ".join(rule.gaps)))
    document: dict[str, Any] = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title}
    document |= {"description": description} if description else {}
    document |= schema if isinstance(schema, dict) else {"not": {}}
    if left_out:
        document["x-prismadv-left-out"] = listed(left_out)
    return Export(json.dumps(document, indent=2, ensure_ascii=False) + "\n", tuple(left_out))


def _schema_of(rule: RecordRule) -> Schema:
    statement, scope, cases = rule.statement, rule.scope, count()
    while scope.steps:
        statement, scope = _for_each(statement, scope, cases), scope.parent.scope
    return _written(statement)


def _for_each(statement: Statement, scope: FieldPath, cases: Iterator[int]) -> Statement:
    """A schema for items cannot look outside them, so what it says of the enclosing scopes is moved out."""
    if next(cases) > _MAX_CASES:
        raise InexpressibleError("it ties a list's items to the rest of the record in too many ways")
    if isinstance(statement, Junction) and statement.needs_all:
        return all_of(*(_for_each(part, scope, cases) for part in statement.parts))
    inside: list[Statement] = []
    outside: list[Statement] = []
    options = statement.parts if isinstance(statement, Junction) else (statement,)
    for option in options:
        sides = {leaf.path.scope == scope for leaf in leaves(option)}
        if isinstance(option, Junction) and len(sides) == 2:
            others = [other for other in options if other is not option]
            return all_of(*(_for_each(any_of(*others, part), scope, cases) for part in option.parts))
        (inside if True in sides else outside).append(option)
    items = _written(any_of(*inside))
    return any_of(*outside, values(scope.parent, {sort: {} for sort in SORTS} | {"array": {"items": items}}))


def _written(statement: Statement, is_condition: bool = False) -> Schema:
    match statement:
        case Values(path, sorts):
            return _at(path, _value_schema(statement), "absent" in sorts)
        case Junction(True, parts):
            return reduce(_both, (_written(part, is_condition) for part in parts))
        case Junction(False, parts) if is_condition:
            return {"anyOf": [_written(part, True) for part in parts]}
        case Junction(False, parts):
            return {"if": _written(negated(any_of(*parts[:-1])), True), "then": _written(parts[-1])}
    return statement is True


def _at(path: FieldPath, schema: Schema, may_be_absent: bool) -> Schema:
    """From the record or the item in which the path begins."""
    for step in reversed(path.steps[len(path.scope.steps) :]):
        there: Keywords
        inner: Keywords
        if isinstance(step, int):
            there, inner = {"type": "array", "minItems": step + 1}, {"prefixItems": [*[True] * step, schema]}
        else:
            there, inner = {"type": "object", "required": [step]}, {"properties": {step: schema}}
        outer = ({} if may_be_absent else there) | ({} if schema is True else inner)
        schema = outer or True
    return schema


def _value_schema(allowed: Values) -> Schema:
    sorts = {sort: keywords for sort, keywords in allowed.sorts.items() if sort != "absent"}
    booleans = [sort == "true" for sort in ("true", "false") if sorts.pop(sort, None) is not None]
    if booleans:
        sorts["boolean"] = {"enum": booleans} if len(booleans) == 1 else {}
    # Most keywords speak of one type and pass the others, so those can stand side by side.
    shared = [name for name in _TYPES if name in sorts and _OF_ANY_TYPE.isdisjoint(sorts[name])]
    options: list[Keywords] = [{"type": name} | keywords for name, keywords in sorts.items() if name not in shared]
    if shared:
        types = {} if len(shared) == len(_TYPES) else {"type": shared if len(shared) > 1 else shared[0]}
        options.append(types | {word: value for name in shared for word, value in sorts[name].items()})
    return {"anyOf": options} if len(options) > 1 else (options[0] or True) if options else False


def _both(first: Schema, second: Schema) -> Schema:
    """As one tree of properties where that says the same, and otherwise under `allOf`."""
    if isinstance(first, bool) or isinstance(second, bool):
        return False if first is False or second is False else second if first is True else first
    merged, rest = dict(first), dict(second)
    apart = [*merged.pop("allOf", ())]
    extras = [*rest.pop("allOf", ())]
    # These keywords change their meaning with their neighbours.
    if "if" in rest:
        extras.append({"if": rest.pop("if"), "then": rest.pop("then")})
    if {"items", "prefixItems"} <= merged.keys() | rest.keys():
        extras += [{word: rest.pop(word)} for word in ("items", "prefixItems") if word in rest]
    for word, value in rest.items():
        old = merged.setdefault(word, value)
        if old is value:
            continue
        if word == "properties":
            merged[word] = old | {key: _both(old.get(key, True), schema) for key, schema in value.items()}
        elif word == "items":
            merged[word] = _both(old, value)
        elif word == "prefixItems":
            merged[word] = [_both(*pair) for pair in zip_longest(old, value, fillvalue=True)]
        elif word == "required":
            merged[word] = list(dict.fromkeys([*old, *value]))
        elif word == "type" and (common := _common_types(old, value)):
            merged[word] = common if len(common) > 1 else common[0]
        else:
            extras.append({word: value})
    for extra in extras:
        # Python takes True for 1, which JSON Schema does not.
        alike = (at for at, old in enumerate(apart) if "if" in extra and old.get("if") == extra["if"])
        position = next((at for at in alike if repr(apart[at]["if"]) == repr(extra["if"])), None)
        if position is None:
            apart.append(extra)
        else:
            apart[position] = {"if": extra["if"], "then": _both(apart[position]["then"], extra["then"])}
    return merged | ({"allOf": apart} if apart else {})


def _common_types(first: str | list[str], second: str | list[str]) -> list[str]:
    one, other = ({types} if isinstance(types, str) else set(types) for types in (first, second))
    common = [name for name in _TYPES if name in one & other]
    share_integers = "number" not in common and all(types & {"integer", "number"} for types in (one, other))
    return common + ["integer"] * share_integers
