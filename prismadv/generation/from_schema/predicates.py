"""Turn a schema's shape into predicates. They never reject what it allows, and say where they allow more."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from prismadv.evidence.schemas.tree import ANY_KIND, LIST, NUMBER, OBJECT, TEXT, Bound, Condition, Field, Kinds, Shape
from prismadv.generation.write_constraints import one_of
from prismadv.predicates import PredicateError, quote_name, quote_value
from prismadv.predicates.java_regex import translate_regex
from prismadv.predicates.paths import JSON_KINDS, FieldPath, JsonKind, Move
from prismadv.suites.suite import CodeLine

_NOUNS: dict[JsonKind, str] = {
    "boolean": "a boolean", "integer": "an integer", "float": "a fraction", "text": "text", "list": "a list",
    "object": "an object", "null": "null",
}  # fmt: skip
_MAX_TEST_LENGTH = 20_000
_VALUES_NAMED = 8


class Rule(NamedTuple):
    """The predicate is true or false, never null, on the rows that meet all of `where`."""

    path: FieldPath
    label: str
    predicate: str
    where: tuple[str, ...]
    line: CodeLine


class Remark(NamedTuple):
    """The schema names this field; with a `loss`, it asks something of it that no rule does."""

    field: str
    line: CodeLine
    loss: str | None = None


Found = Iterator[Rule | Remark]


class _Test(NamedTuple):
    """True for every value that fits a shape, and if it is `exact`, for no other."""

    predicate: str
    exact: bool


@dataclass(frozen=True)
class _At:
    """A place in the record, and the rows in question."""

    path: FieldPath
    kinds: Kinds  # What other rules leave possible there.
    where: tuple[str, ...] = ()
    words: tuple[str, ...] = ()

    def __getitem__(self, fact: str) -> str:
        return quote_name(f"{self.path}.{fact}()")

    @property
    def name(self) -> str:
        return str(self.path) or "the record"

    def down(self, step: str | int | Move) -> "_At":
        return replace(self, path=self.path / step, kinds=ANY_KIND if step is Move.EACH else JSON_KINDS)

    def when(self, condition: str, words: str | None = None) -> "_At":
        where = tuple(dict.fromkeys([*self.where, condition]))
        return replace(self, where=where, words=(*self.words, words) if words else self.words)

    def only(self, kinds: Iterable[JsonKind]) -> "_At":
        narrowed = replace(self, kinds=self.kinds & frozenset(kinds))
        return narrowed.when(self.is_of(narrowed.kinds)) if self.path.steps else narrowed

    def is_of(self, kinds: Iterable[str]) -> str:
        return _among(self["kind"], sorted(kinds))

    def rule(self, words: str, predicate: str, line: CodeLine) -> Rule:
        label = f"{self.name} {words}" + f" where {' and '.join(self.words)}" * bool(self.words)
        return Rule(self.path, label, predicate, self.where, line)

    def loss(self, reason: str, line: CodeLine) -> Remark:
        return Remark(str(self.path) or "*", line, reason)


def rules_for(shape: Shape) -> Found:
    return _rules(shape, _At(FieldPath(), OBJECT))


def _rules(shape: Shape, at: _At) -> Found:
    allowed = _kinds_of(shape)
    if at.kinds - allowed - {"absent"}:
        kinds = allowed | (at.kinds & {"absent"})
        yield at.rule(f"is {_nouns(allowed)}", at.is_of(kinds), shape.line_of("kinds"))
        at = replace(at, kinds=at.kinds & kinds)
    if not at.kinds - {"absent"}:
        return
    yield from (at.loss(*loss) for loss in shape.losses)
    if shape.enum is not None:
        yield from _enum(shape.enum, shape.line_of("enum"), at)
    for kinds, part in ((NUMBER, _numbers), (TEXT, _texts), (LIST, _lists), (OBJECT, _objects)):
        yield from part(shape, at) if at.kinds & kinds else ()
    for other in shape.also:
        yield from _rules(other, at)
    if shape.alternatives:
        yield from _alternatives(shape, at)
    present = at.only(ANY_KIND) if "absent" in at.kinds else at
    for condition in shape.conditions:
        yield from _condition(condition, present)
    if shape.excluded is not None:
        test, line = _test(shape.excluded, present), shape.line_of("excluded")
        if test.exact:
            yield present.rule("is not what the schema excludes", f"NOT ({test.predicate})", line)
        else:
            yield at.loss("no check can state what this excludes", line)


def _kinds_of(shape: Shape) -> Kinds:
    kinds = shape.kinds.intersection(*map(_kinds_of, shape.also))
    return kinds & frozenset().union(*map(_kinds_of, shape.alternatives)) if shape.alternatives else kinds


def _enum(values: Sequence[object], line: CodeLine, at: _At) -> Found:
    numbers = [value for value in values if type(value) in (int, float)]
    truths = sorted({int(value) for value in values if isinstance(value, bool)})
    texts = [value for value in values if isinstance(value, str)]
    if at.kinds & NUMBER:
        yield at.only(NUMBER).rule(f"is {_named(numbers)}", _among(at["number"], numbers), line)
    if "boolean" in at.kinds and len(truths) < 2:
        yield at.only({"boolean"}).rule(f"is {_named([*map(bool, truths)])}", _among(at["number"], truths), line)
    if "text" in at.kinds:
        yield at.only(TEXT).rule(f"is {_named(texts)}", _among(at["text"], texts), line)
    if at.kinds & {"list", "object"}:
        yield at.loss("the lists and objects of an enum are not compared", line)


def _numbers(shape: Shape, at: _At) -> Found:
    number, numbers = at["number"], at.only(NUMBER)
    yield from _limits(shape, numbers, "number", "minimum", "maximum", "is {}")
    if (step := shape.multiple_of) is not None:
        share = f"{number} / {quote_value(float(step))}D"
        # In binary, 19.99 is no exact multiple of 0.01.
        nearly = f"abs({share} - rint({share})) <= abs({share}) * 1e-14"
        fits = f"{number} % {int(step)} = 0" if step % 1 == 0 else nearly
        words = "is a whole number" if step == 1 else f"is a multiple of {step}"
        yield numbers.rule(words, fits, shape.line_of("multiple_of"))


def _limits(shape: Shape, at: _At, fact: str, lower: str, upper: str, words: str) -> Found:
    """`lower` and `upper` name attributes of the shape. Two limits that stand on one line are one check."""
    by_line: dict[CodeLine, dict[str, str]] = {}
    for name, sign, strictly, loosely in ((lower, ">", "above", "at least"), (upper, "<", "below", "at most")):
        if (limit := getattr(shape, name)) is not None:
            value, exclusive = limit if isinstance(limit, Bound) else Bound(limit)
            test = f"{at[fact]} {sign}{'' if exclusive else '='} {quote_value(value)}"
            by_line.setdefault(shape.line_of(name), {})[f"{strictly if exclusive else loosely} {value}"] = test
    for line, tests in by_line.items():
        yield at.rule(words.format(" and ".join(tests)), " AND ".join(tests.values()), line)


def _texts(shape: Shape, at: _At) -> Found:
    texts = at.only(TEXT)
    yield from _limits(shape, texts, "size", "min_length", "max_length", "has {} characters")
    if shape.pattern is None:
        return
    try:
        words = f"is a {shape.format}" if shape.format and "pattern" not in shape.lines else f"matches {shape.pattern}"
        words = "has its fixed size" if words == "is a base64" else words
        yield texts.rule(words, _matches(at["text"], shape.pattern), shape.line_of("pattern"))
    except PredicateError as error:
        yield at.loss(str(error), shape.line_of("pattern"))


def _matches(text: str, pattern: str) -> str:
    def in_java(found: re.Match[str]) -> str:
        """There, `[` and `&&` are operators inside a class."""
        if found[0][0] != "[":
            return found[0]
        return "[" + re.sub(r"\\.|[\[&]", lambda part: part[0].rjust(2, "\\"), found[0][1:])

    java = re.sub(r"\\.|\[(?:\\.|[^\]\\])*\]", in_java, pattern)
    translate_regex(java)
    return f"{text} RLIKE {quote_value(java)}"


def _lists(shape: Shape, at: _At) -> Found:
    lists = at.only(LIST)
    yield from _limits(shape, lists, "size", "min_items", "max_items", "has {} items")
    for index, item in enumerate(shape.first_items):
        yield from _rules(item, at.down(index))
    if shape.items is None:
        return
    if not shape.items.kinds:
        count = len(shape.first_items)
        yield lists.rule(f"has at most {count} items", f"{at['size']} <= {count}", shape.items.line)
    elif not shape.first_items:
        yield from _rules(shape.items, at.down(Move.EACH))
    elif _asks_something(shape.items, at):
        yield at.loss("the items after those that are listed are not checked", shape.items.line)


def _objects(shape: Shape, at: _At) -> Found:
    objects = at.only(OBJECT)
    yield from _limits(shape, objects, "size", "min_keys", "max_keys", "has {} keys")
    for name, field in shape.fields.items():
        yield from _field(name, field, at)
    if shape.values is not None and _asks_something(shape.values, at):
        yield Remark(f"{at.path}.*".lstrip("."), shape.values.line, "no check reaches the values under unknown keys")
    if not shape.closed:
        return
    line = shape.line_of("closed")
    try:
        known = " OR ".join([_among("k", list(shape.fields)), *(_matches("k", key) for key in shape.key_patterns)])
    except PredicateError as error:
        yield at.loss(str(error), line)
        return
    # Counting needs no JSON text, and so is quicker.
    counted = f"{at['size']} = {_count([_is_present(at.down(name)) for name in shape.fields])}"
    listed = f"forall(json_object_keys({at['value']}), k -> {known})"
    yield objects.rule("has no key that the schema lacks", listed if shape.key_patterns else counted, line)


def _field(name: str, field: Field, at: _At) -> Found:
    places = [at.down(key) for key in (name, *field.aliases)]
    if field.required:
        words = "is present" + f", or else {' or '.join(field.aliases)}" * bool(field.aliases)
        yield at.only(OBJECT).down(name).rule(words, " OR ".join(map(_is_present, places)), field.line)
    for position, place in enumerate(places):
        yield Remark(place.name, field.line)
        for earlier in places[:position]:
            place = place.when(earlier.is_of({"absent"}), f"{earlier.name} is absent")
        yield from _rules(field.shape, place)


def _is_present(at: _At) -> str:
    return f"{at['kind']} <> 'absent'"


def _asks_something(shape: Shape, at: _At) -> bool:
    return _test(shape, at.down(Move.EACH)) != _Test("TRUE", True)


def _test(shape: Shape, at: _At) -> _Test:
    found = list(_rules(shape, replace(at, where=(), words=())))
    # The items of a list are measured over other rows than the value that holds it.
    own = [rule for rule in found if isinstance(rule, Rule) and rule.path.scope == at.path.scope]
    parts = (f"NOT ({' AND '.join(r.where)}) OR {r.predicate}" if r.where else r.predicate for r in own)
    predicate = " AND ".join(f"({part})" for part in dict.fromkeys(parts)) or "TRUE"
    if len(predicate) > _MAX_TEST_LENGTH:
        return _Test("TRUE", False)
    return _Test(predicate, len(own) == sum(isinstance(each, Rule) or each.loss is not None for each in found))


def _condition(condition: Condition, at: _At) -> Found:
    test, line = _test(condition.test, at), condition.test.line
    if not test.exact:
        yield at.loss("no check can state the condition of this if", line)
        return
    told = [(at.down(key).name, part.shape.enum) for key, part in condition.test.fields.items()]
    words = " and ".join(f"{name} is {_named(values) if values else 'as the schema says'}" for name, values in told)
    words = words or f"{at.name} meets the schema's condition"
    if condition.then is not None:
        yield from _rules(condition.then, at.when(f"({test.predicate})", words))
    if condition.otherwise is not None:
        yield from _rules(condition.otherwise, at.when(f"NOT ({test.predicate})", f"not ({words})"))


def _alternatives(shape: Shape, at: _At) -> Found:
    """They are told apart by kind first, then by a field that names them, and only then by all that they ask."""
    by_takers: dict[tuple[int, ...], list[JsonKind]] = {}
    taken = [_kinds_of(alternative) for alternative in shape.alternatives]
    for kind in sorted(at.kinds - {"absent"}):
        by_takers.setdefault(tuple(n for n, kinds in enumerate(taken) if kind in kinds), []).append(kind)
    for takers, kinds in by_takers.items():
        alternatives, here = [shape.alternatives[n] for n in takers], at.only(kinds)
        if len(alternatives) == 1:
            yield from _rules(alternatives[0], here)
        elif kinds == ["object"] and (named := _discriminator(alternatives)):
            yield from _by_name(shape, alternatives, *named, here)
        else:
            yield from _by_test(shape, alternatives, here)


def _discriminator(alternatives: Sequence[Shape]) -> tuple[str, list[Sequence[object]]] | None:
    """A key whose texts no two alternatives share, and the texts of each."""
    naming = [
        {key: field.shape.enum for key, field in _fields(shape) if field.shape.enum and field.shape.kinds == {"text"}}
        for shape in alternatives
    ]
    for key in naming[0]:
        values: list[Sequence[object]] = [[v for v in each.get(key, ()) if isinstance(v, str)] for each in naming]
        is_aliased = any(field.aliases for shape in alternatives for name, field in _fields(shape) if name == key)
        if all(values) and len({value for own in values for value in own}) == sum(map(len, values)) and not is_aliased:
            return key, values
    return None


def _fields(shape: Shape) -> Iterator[tuple[str, Field]]:
    yield from shape.fields.items()
    for other in shape.also:
        yield from _fields(other)


def _by_name(shape: Shape, alternatives: Sequence[Shape], key: str, values: list[Sequence[object]], at: _At) -> Found:
    def names(own: Sequence[object]) -> str:
        return f"COALESCE({_among(name['text'], own)}, FALSE)"

    name, every, line = at.down(key), [value for own in values for value in own], shape.line_of("alternatives")
    requires = [any(k == key and field.required for k, field in _fields(one)) for one in (shape, *alternatives)]
    if requires[0] or all(requires[1:]):
        yield name.rule(f"is {_named(every)}", names(every), line)
    else:
        yield name.when(_is_present(name)).rule(f"is {_named(every)}", names(every), line)
        yield from _by_test(shape, alternatives, at.when(name.is_of({"absent"}), f"{name.name} is absent"))
    for alternative, own in zip(alternatives, values, strict=True):
        found = _rules(alternative, at.when(names(own), f"{name.name} is {_named(own)}"))
        # The filter has just shown that the key is there, is text, and is one of these.
        shown = (_is_present(name), name.is_of({"absent", "text"}), _among(name["text"], own))
        yield from (each for each in found if isinstance(each, Remark) or each.predicate not in shown)


def _by_test(shape: Shape, alternatives: Sequence[Shape], at: _At) -> Found:
    tests, line = [_test(alternative, at) for alternative in alternatives], shape.line_of("alternatives")
    if _Test("TRUE", True) in tests and not shape.exclusive:
        return
    predicates, exact = [f"({test.predicate})" for test in tests], all(test.exact for test in tests)
    if shape.exclusive and exact:
        yield at.rule(f"fits exactly one of {len(tests)} alternatives", f"{_count(predicates)} = 1", line)
    elif "(TRUE)" not in predicates:
        yield at.rule(f"fits one of {len(tests)} alternatives", " OR ".join(predicates), line)
    if exact:
        return
    yield at.loss("a value that seems to fit several alternatives is not checked in full", line)
    for position, alternative in enumerate(alternatives):
        others = predicates[:position] + predicates[position + 1 :]
        if not tests[position].exact and "(TRUE)" not in others:
            found = _rules(alternative, at.when(f"NOT ({' OR '.join(others)})", "no other alternative fits"))
            yield from (each for each in found if isinstance(each, Remark) or each.path.scope != at.path.scope)


def _count(conditions: Sequence[str]) -> str:
    """In halves, since a long sum would be nested past the limit of a predicate."""
    if len(conditions) <= 8:
        return " + ".join(f"IF({condition}, 1, 0)" for condition in conditions) or "0"
    half = len(conditions) // 2
    return f"({_count(conditions[:half])}) + ({_count(conditions[half:])})"


def _among(view: str, values: Sequence[object]) -> str:
    if len(values) == 1:
        return f"{view} = {quote_value(values[0])}"
    return f"{view} IN ({', '.join(map(quote_value, values))})" if values else "FALSE"


def _named(values: Sequence[object]) -> str:
    names = [repr(value) if isinstance(value, str) else json.dumps(value) for value in values]
    return f"one of {len(names)} values" if len(names) > _VALUES_NAMED else one_of(names) or "absent"


def _nouns(kinds: Kinds) -> str:
    nouns = [noun for kind, noun in _NOUNS.items() if kind in kinds]
    if kinds >= NUMBER:
        nouns = ["a number" if noun == _NOUNS["integer"] else noun for noun in nouns if noun != _NOUNS["float"]]
    return one_of(nouns) or "absent"
