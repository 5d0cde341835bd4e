"""A record as Spark reads it by a schema: an absent key is null, and so is a value that does not fit its type."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from prismadv.evidence.code.dataflow import Need
from prismadv.evidence.code.operations.conditions import out_of_range
from prismadv.evidence.code.operations.dataframes.spark_schemas import UNKNOWN, Type
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among, compare, missing
from prismadv.evidence.code.symbolic.causes import unparsable
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.simplify import possible
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, Term, field, literal, make, opaque
from prismadv.evidence.code.values import Cell
from prismadv.evidence.code.values.state import State
from prismadv.predicates.paths import JsonKind, Move

STRING = Type("string")
# Spark's parser takes an unsigned byte too.
_RANGES = {
    "tinyint": (-(2**7), 2**8 - 1), "smallint": (-(2**15), 2**15 - 1), "int": (-(2**31), 2**31 - 1),
    "bigint": (-(2**63), 2**63 - 1),
}  # fmt: skip
_NOT_FINITE = ("NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF")
_CONTAINERS = {"struct": kinds.OBJECT, "map": kinds.OBJECT, "array": kinds.LIST}
_TIMES = ("timestamp", "timestampntz", "date")
_DIRECTIVES = {
    "yyyy": "%Y", "yy": "%y", "MM": "%m", "M": "%m", "MMM": "%b", "MMMM": "%B", "dd": "%d", "d": "%d", "HH": "%H",
    "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "a": "%p", "SSS": "%f", "SSSSSS": "%f", "XXX": "%z",
    "XX": "%z", "Z": "%z",
}  # fmt: skip
_NULL_AT_ONCE = "null"  # Marks a choice whose condition is all that makes a computed value null.


@dataclass(frozen=True)
class Declared:
    """It marks the terms that stand for a field, so that a use of them can be traced to the schema."""

    place: Place
    type_: Type
    options: tuple[tuple[str, str], ...] = ()
    parent: "Declared | None" = None

    def __str__(self) -> str:
        digits = f"({', '.join(map(str, self.type_.digits))})" * bool(self.type_.digits)
        return f"Spark's {self.type_.name}{digits}" + (f" ({self.pattern})" if self.pattern else "")

    @property
    def pattern(self) -> str | None:
        return dict(self.options).get(f"{self.type_.name}format")

    @property
    def term(self) -> Term:
        raw, null, name = field(self.place), self.misfit, self.type_.name
        if name in ("string", "decimal", *_TIMES):
            null = either(null, missing(raw))
        if name == "string":
            raw = make(Op.TEXT, raw, value=self, kind="text")
        elif name == "decimal":
            raw = make(Op.NUMBER, raw, kind="number")
        elif name in _TIMES:
            raw = make(Op.DATE, raw, value=self.pattern and python_format(self.pattern), kind="date")
        return make(Op.CASE, null, NULL, raw, value=self, kind=raw.kind)

    @property
    def misfit(self) -> Term:
        raw = field(self.place)
        if self.type_.name in _CONTAINERS:
            return kinds.is_not(raw, kinds.NOTHING | _CONTAINERS[self.type_.name])
        taken = self._taken(raw)
        if not taken:
            return FALSE
        wrong = (both(kinds.is_kind(raw, [kind]), failure) for kind, failure in taken.items())
        test = either(kinds.is_not(raw, {*kinds.NOTHING, *taken}), *wrong)
        return make(Op.MISFIT, raw, test, value=self, kind="boolean")

    def _taken(self, raw: Term) -> dict[JsonKind, Term]:
        """The kinds that the type takes, each with the values that it does not. Empty if it takes anything."""
        name = self.type_.name
        if name in _RANGES:
            return {"integer": out_of_range(raw, *map(float, _RANGES[name]))}
        if name in ("float", "double"):
            return {"integer": FALSE, "float": FALSE, "text": negate(among(raw, _NOT_FINITE))}
        if name == "decimal":
            precision, scale = (*(self.type_.digits or (10,)), 0)[:2]
            size = make(Op.ABS, make(Op.NUMBER, raw, kind="number"), kind="number")
            large = compare(">=", size, literal(10.0 ** (precision - scale) - 10.0**-scale / 2))
            plain = make(Op.REPLACE, raw, literal(","), literal(""), kind="text")
            return {"integer": large, "float": large, "text": either(unparsable(plain, "number"), large)}
        if name in _TIMES:
            pattern = self.pattern and python_format(self.pattern)
            wrong = FALSE if self.pattern and not pattern else unparsable(raw, "date", pattern)
            if name == "date" and not self.pattern:
                # Whatever follows a date is ignored, and digits alone count days.
                wrong = both(wrong, make(Op.MISMATCHES, raw, value=r"^\s*(\d{4}-\d\d?-\d\d?[ T]|\d+$)", kind="boolean"))
            return {"text": wrong, "integer": FALSE} if name == "timestamp" else {"text": wrong}
        return {"boolean": FALSE} if name == "boolean" else {}

    def member(self, key: str | int | Move) -> "Declared | None":
        own = {name.lower(): (name, type_) for name, type_ in self.type_.fields}
        if isinstance(key, str) and key.lower() in own:
            # The code may spell a field in any case, but the record must spell it as the schema does.
            return Declared(self.place / own[key.lower()][0], own[key.lower()][1], self.options, self)
        if self.type_.item and isinstance(key, str) == (self.type_.name == "map"):
            return Declared(self.place / key, self.type_.item, self.options, self)
        return None

    def members(self) -> dict[str, "Declared"]:
        """A struct's fields, or the keys that the sample has in a map."""
        names = self.place.keys if self.type_.name == "map" else dict(self.type_.fields)
        return {name: member for name in names if (member := self.member(name))}

    def below(self) -> Iterator["Declared"]:
        for member in filter(None, [*self.members().values(), self.member(Move.EACH)]):
            yield member
            yield from member.below()


def declared(term: Term) -> Declared | None:
    return term.value if term.op is Op.CASE and isinstance(term.value, Declared) else None


def python_format(java_pattern: str) -> str | None:
    """None if it has a part that `strptime` has no word for."""
    pieces = [found[0] for found in re.finditer(r"'[^']*'|([A-Za-z\[%])\1*|.", java_pattern)]
    words = [piece.strip("'") if not re.match(r"[A-Za-z\[%]", piece) else _DIRECTIVES.get(piece) for piece in pieces]
    return None if None in words else "".join(filter(None, words))


def document(state: State, text: Term) -> Place | None:
    """Where the JSON is that a column holds. A column that does not come from a record is the message."""
    if not text.columns:
        return state.root
    while text.op is Op.TEXT or (text.op is Op.CASE and text.args[1] is NULL):
        text = text.args[-1]
    if text.op is not Op.FIELD:
        return None
    place: Place = text.value
    return place / Move.PARSE if place.kind == "text" else place


def read(state: State, place: Place, type_: Type, options: Mapping[str, str]) -> Term:
    """`from_json`"""
    if type_.name == "array" and type_.item and place.kind == "object":
        return state.lose("one object is read as an array", Cell(field(place))).term
    if type_.fields and place.keys and place.keys.keys().isdisjoint(dict(type_.fields)):
        return opaque()  # Another topic's.
    whole = Declared(place, type_, tuple(sorted(options.items())))
    for part in whole.below():
        if isinstance(part.place.path.steps[-1], str):
            state.edits[part.place] = [(TRUE, Cell(part.term))]  # What Python code finds in a Row.
        if options.get("mode", "").upper() == "FAILFAST":
            state.crash(part.misfit, "Error", "from_json fails on anything else", items_around(part.place))
    return whole.term


def as_sampled(place: Place, depth: int = 6) -> Type:
    """The sample's layout, with no claim about the type of any value."""
    if place.kind == "object" and depth:
        return Type("struct", tuple((key, as_sampled(place / key, depth - 1)) for key in place.keys))
    return Type("array", item=as_sampled(place / Move.EACH, depth - 1)) if place.kind == "list" and depth else UNKNOWN


def extract(place: Place, path: str) -> Term | None:
    """`get_json_object`, which gives any value as text."""
    steps = list(re.finditer(r"\.([^.\[*]+)|\['([^']+)'\]|\[(\d+)\]", path))
    if "$" + "".join(step[0] for step in steps) != path:
        return None
    for step in steps:
        place /= step[1] or step[2] or int(step[3])
    return Declared(place, STRING).term


def items_around(place: Place) -> Term:
    """The rows are the items of the lists on the way to a place."""
    outward = [parent / step for parent, step in place.ancestors() if step is Move.EACH]
    return both(*(make(Op.EACH, field(item), kind="boolean") for item in reversed(outward)))


def null_when(term: Term) -> Term:
    """Spark's operations give null for null, where Python's raise."""
    if own := declared(term):
        return either(own.misfit, missing(field(own.place)))
    if term.op is Op.CASE:
        test, then, otherwise = term.args
        if term.value == _NULL_AT_ONCE:
            return test
        return either(both(test, null_when(then)), both(negate(test), null_when(otherwise)))
    if term.is_literal or term.op is Op.FIELD:
        return missing(term)
    if term.kind == "boolean" or term.op in (Op.OPAQUE, Op.AGGREGATE, Op.WINDOW, Op.LOOKUP, Op.COALESCE):
        return FALSE
    converts = term.op in (Op.NUMBER, Op.DATE)
    own_cause = unparsable(term.args[0], term.op.name.lower(), term.value) if converts else FALSE
    return either(*map(null_when, term.args), own_cause)


def nullable(term: Term) -> Term:
    """The same value, in a form in which a test for null sees what it is computed from."""
    is_settled = term.op in (Op.FIELD, Op.ARRAY) or (term.op is Op.CASE and term.value)
    if not term.places or is_settled or (null := null_when(term)) is FALSE:
        return term
    return make(Op.CASE, null, NULL, term, value=_NULL_AT_ONCE, kind=term.kind)


def settle(state: State) -> None:
    """Spark is lazy, so what a field must be shows only once it is known where its value goes."""
    flow = state.flow
    if not any(isinstance(part.value, Declared) for use in flow.uses for part in both(use.when, use.term).walk()):
        return
    flow.needs[:] = [replace(need, harm="handled") if _is_dropped(state, need) else need for need in flow.needs]
    state.when = TRUE
    for use in flow.uses:
        state.line = use.line
        require_fitting(state, use.term, use.when, whole=use.role in ("output", "handed_on"))


def require_fitting(state: State, term: Term, rows: Term, whole: bool = False) -> None:
    """`whole` says that all of a struct or an array is used."""
    for own, reached in dict.fromkeys([*_used(term, rows, whole), *_used(rows, rows, False)]):
        part: Declared | None = own
        if own.place.parent is not None:
            state.name(own.place)
        # Code that filters by whether a field is null means to deal with bad rows itself.
        while part is not None and not _tests_null(reached, part.place):
            path = part.place.path
            others = (test for test in conjuncts(reached) if not any(p.path.is_within(path) for p in test.places))
            context = both(*others, items_around(part.place))
            state.need(part.misfit, "damage", "from_json makes null of anything else, and the task uses it", context)
            part = part.parent


def _used(term: Term, rows: Term, whole: bool) -> Iterator[tuple[Declared, Term]]:
    waiting, seen = [(term, rows, whole)], set()
    while waiting:
        if (current := waiting.pop()) in seen or not current[0].places:
            continue
        seen.add(current)
        term, rows, whole = current
        if isinstance(own := term.value, Declared):
            yield from ((part, rows) for part in (own, *(own.below() if whole and declared(term) else ())))
        elif term.op is Op.AGGREGATE:
            waiting += [(arg, both(rows, term.args[0]), False) for arg in term.args]
        elif term.op is Op.CASE and not term.value and term.size < 500:
            test, then, otherwise = term.args
            if not any(_tests_null(test, place) for place in test.places):
                waiting.append((test, rows, False))
            for branch, taken in ((then, test), (otherwise, negate(test))):
                # Filling a gap drops no row.
                waiting.append((branch, both(rows, taken) if test.places.isdisjoint(branch.places) else rows, whole))
        else:
            waiting += [(arg, rows, whole and term.op is Op.OPAQUE) for arg in term.args]


def _tests_null(condition: Term, place: Place) -> bool:
    if condition.op in (Op.AND, Op.OR):
        return any(_tests_null(part, place) for part in condition.args)
    is_about = condition.op is Op.KIND and condition.args[0].value is place
    return is_about and ("null" in condition.value) != ("float" in condition.value)


def _is_dropped(state: State, need: Need) -> bool:
    """The value turns null, and such rows are filtered out before any use of it."""
    if need.harm != "damage" or need.result is None or not need.result.places:
        return False
    result = need.result
    # A table of rejected rows is no use of the value.
    uses = [use for use in state.flow.uses if possible(both(use.when, negate(null_when(result))))]
    uses = [use for use in uses if result in use.term.walk()] or [u for u in uses if result.places & u.when.places]
    return bool(uses) and not any(possible(both(use.when, need.when, need.failure)) for use in uses)
