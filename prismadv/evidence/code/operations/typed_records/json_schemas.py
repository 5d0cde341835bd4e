"""`jsonschema.validate`, with a schema that the code spells out."""

from prismadv.evidence.code.operations.arguments import as_tuple, spelt_entries
from prismadv.evidence.code.operations.conditions import fractional
from prismadv.evidence.code.operations.external.foreign import call_foreign
from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.operations.structures import containers, mappings, trees
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among, compare
from prismadv.evidence.code.symbolic.logic import both, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, Term, literal, make
from prismadv.evidence.code.values import Cell, Entries, External, Value
from prismadv.evidence.code.values.derive import is_tree, plain
from prismadv.evidence.code.values.state import State

_NUMBER = kinds.OF_TERMS["number"]
_TYPES: dict[object, kinds.Kinds] = {
    "object": kinds.OBJECT, "array": kinds.LIST, "string": kinds.TEXT, "number": _NUMBER, "integer": _NUMBER,
    "boolean": kinds.OF_TERMS["boolean"], "null": kinds.NOTHING,
}  # fmt: skip
# Each keyword's kinds of value, and the comparison that breaks it.
_LIMITS = {
    "minimum": (_NUMBER, "<"), "maximum": (_NUMBER, ">"), "exclusiveMinimum": (_NUMBER, "<="),
    "exclusiveMaximum": (_NUMBER, ">="), "minLength": (kinds.TEXT, "<"), "maxLength": (kinds.TEXT, ">"),
    "minItems": (kinds.LIST, "<"), "maxItems": (kinds.LIST, ">"),
}  # fmt: skip
_NOT_FOLLOWED = ("$ref", "oneOf", "anyOf", "allOf", "if", "not")


@FUNCTIONS.named("jsonschema.validate")
def _validate(call: Call[None]) -> Value:
    value, schema = call.arg(0, "instance"), call.arg(1, "schema")
    if not is_tree(value) or not isinstance(schema, Entries):
        return call_foreign(call.on(External(call.name)))
    _check(call.state, value, schema)
    return Cell(NULL)


def _check(state: State, value: Cell, schema: Entries) -> None:
    def refuse(failure: Term) -> None:
        state.crash(failure, "ValidationError", "the task's JSON Schema refuses it otherwise")

    term, rules = value.term, schema.fixed
    if any(keyword in rules for keyword in _NOT_FOLLOWED):
        state.lose("its JSON Schema has references or alternatives", value)
    if types := as_tuple(plain(rules.get("type"), ())):
        refuse(kinds.is_not(term, kinds.Kinds().union(*(_TYPES.get(name, kinds.SIZED) for name in types))))
    if "integer" in types and "number" not in types:
        refuse(fractional(term))
    if isinstance(choices := plain(rules.get("enum")), tuple):
        refuse(negate(among(term, choices)))
    if isinstance(pattern := plain(rules.get("pattern")), str):
        refuse(make(Op.MISMATCHES, term, value=pattern, kind="boolean"))
    for keyword, (measured, op) in _LIMITS.items():
        if type(limit := plain(rules.get(keyword))) in (int, float):
            subject = term if measured == _NUMBER else trees.size_of(term)
            refuse(both(kinds.is_kind(term, measured), compare(op, subject, literal(limit))))
    properties = spelt_entries(rules.get("properties"))
    with state.surviving(), state.assuming(kinds.is_kind(term, kinds.OBJECT)):
        for key in plain(rules.get("required"), None) or ():
            refuse(mappings.slot(state, value, key).absent)
        if plain(rules.get("additionalProperties")) is False and "patternProperties" not in rules:
            refuse(mappings.has_other_keys(state, value, list(properties)))
        for key, inner in properties.items():
            found, absent = mappings.slot(state, value, key)
            if is_tree(found) and isinstance(inner, Entries):
                with state.surviving(), state.assuming(negate(absent)):
                    _check(state, found, inner)
    if isinstance(of_items := rules.get("items"), Entries):
        with state.surviving(), state.assuming(kinds.is_kind(term, kinds.LIST)):
            for item in containers.each(state, containers.iterate(state, value)):
                if is_tree(item):
                    _check(state, item, of_items)
