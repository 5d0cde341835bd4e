"""Checks for what probes through Kafka found. Each keeps out the class of values that a probe stood for."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from prismadv.evidence.probing.record_edits import usual_values
from prismadv.evidence.probing.report import Finding, When, brief
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.tree import family
from prismadv.generation.from_probes.column_checks import as_constraints, compliance, joint_need, limit_of, listed
from prismadv.generation.from_probes.record_checks import RecordChecks, has_parent, number_at, plain_need, view
from prismadv.generation.write_constraints import one_of
from prismadv.predicates import quote_value
from prismadv.predicates.paths import FieldPath
from prismadv.suites.constraints.constraint import Constraint

_MAX_KEYS = 55  # A sum of more is nested too deeply for a predicate.
_NUMBER = "{kind} IN ('integer', 'float')"
_SPELLED = {"number": quote_value(r"^-?[0-9]+(\.[0-9]+)?$"), "boolean": quote_value("^(true|false)$")}
# For each JSON kind its name and its test, and the same for each class of its values.
_KINDS = {
    ("text", "{kind} = 'text'"): {
        "text": ("other text", "{size} > 0 AND NOT {spelled}"),
        "empty_text": ("empty text", "{size} = 0"),
        "as_text": ("in quotes", "{spelled}"),
    },
    ("a number", _NUMBER): {"as_number": ("a number other than 0", "{number} <> 0"), "zero": ("0", "{number} = 0")},
    ("a boolean", "{kind} = 'boolean'"): {"as_true": ("true", "{number} = 1"), "as_false": ("false", "{number} = 0")},
    ("a list", "{kind} = 'list'"): {
        "as_list": ("a list of one", "{size} = 1"),
        "as_long_list": ("a list of several", "{size} > 1"),
        "empty_list": ("an empty list", "{size} = 0"),
    },
    ("an object", "{kind} = 'object'"): {
        "as_object": ("an object with keys", "{size} > 0"),
        "empty_object": ("an empty object", "{size} = 0"),
    },
}
_FAMILIES = dict(zip(("text", "number", "boolean", "list", "object"), _KINDS.values(), strict=True))
_CLASSES = {fault: kind for kind, classes in _FAMILIES.items() for fault in classes}


def consumer_checks(findings: Sequence[Finding], tree: RecordTree) -> Iterator[tuple[Constraint, Finding]]:
    """Each with its witness. Kinds of record that need the same share one check."""
    groups: dict[object, list[Finding]] = {}
    fields = {(f.column, f.among): _Field(tree, f) for f in findings}
    for finding in _without_covered(findings):
        # All the wrong kinds of value that do a field the same harm go into one check.
        is_mistyped = _CLASSES.get(finding.fault) not in (None, fields[finding.column, finding.among].kind)
        fault = None if is_mistyped else (finding.fault, finding.pattern)
        groups.setdefault((finding.column, finding.among, finding.when, finding.blocks, fault), []).append(finding)
    shared: dict[object, tuple[Constraint, list[Finding]]] = {}
    for group in groups.values():
        first = group[0]
        for check in as_constraints(fields[first.column, first.among].against(group), first.blocks):
            shared.setdefault((check.id, check.severity), (check, []))[1].append(min(group, key=lambda f: f.implied))
    limits, kinds = RecordChecks(tree, findings, []), {finding.among for finding in findings} - {None}
    for check, causes in shared.values():
        limited = limits.limited(check, causes)
        if len(kinds) > 2 and (among := causes[0].among):
            known = {place.value for place in tree.places(tree.path_of(among.field)) if place.kind == "text"}
            if known <= {finding.among.value for finding in causes if finding.among}:
                limited = limited.revised(label=f"{check.label}, for each known {among.field}")
        yield limited, min(causes, key=lambda finding: finding.implied)


def _without_covered(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Leaves out what another blocking check keeps out already."""
    sure = [finding for finding in findings if finding.blocks and not (finding.when or finding.joint)]
    covered = {(f.column, f.among, "fraction") for f in sure if f.fault == "as_float"}
    covered |= {(f.column.rpartition(".")[0], f.among, "empty_object") for f in sure if f.fault == "absent_key"}
    covered |= {(f.column, f.among, "zero") for f in sure if f.fault == "negative" and f.values == (0,)}
    return (finding for finding in findings if (finding.column, finding.among, finding.fault) not in covered)


class _Field:
    def __init__(self, tree: RecordTree, finding: Finding) -> None:
        self._tree, self._name, self._among = tree, finding.column, finding.among

    @cached_property
    def kind(self) -> str:
        places = usual_values(self._tree, self._name, "set", self._among).places
        return family(places[0].value) if places else "null"

    def against(self, group: Sequence[Finding]) -> Iterator[dict[str, Any]]:
        first, path = group[0], self._tree.path_of(self._name)
        when, tests = first.when, []
        if when is not None and when.fact in ("first", "last") and (end := len(path.scope.steps)):
            path = FieldPath((*path.steps[: end - 1], 0 if when.fact == "first" else -1, *path.steps[end:]))
            # A list that is too short has a probe of its own.
            tests, when = [f"{view(FieldPath(path.steps[:end]), 'kind')} <> 'absent'"], None
        if first.fault == "absent_key" and (parent := has_parent(path)):
            tests = [parent]
        for need, predicate in self._needs(group, path):
            label = need if first.joint else f"{str(path) or 'the record'} {need}"
            if when is not None:
                words, test = self._condition(when)
                label, tests = f"{label} if {when.field} is {words}", [*tests, test]
            yield compliance(brief(label), predicate, where=" AND ".join(tests) or None)

    def _needs(self, group: Sequence[Finding], path: FieldPath) -> Iterator[tuple[str, str]]:
        first = group[0]
        views = {fact: view(path, fact) for fact in ("kind", "text", "number", "size")}
        kind, text, size = views["kind"], views["text"], views["size"]
        usual = usual_values(self._tree, self._name, first.fault, self._among)
        is_text, value = self.kind == "text", next(iter(first.values), None)
        number = f"CAST({text if is_text else views['number']} AS DOUBLE)"
        no_number = f"{number} IS NULL" if is_text else f"NOT {_NUMBER.format(kind=kind)}"
        match first.fault:
            case _ if plain := plain_need(first, path):
                yield plain
            case fault if fault in _CLASSES:
                spelled = f"{text} RLIKE {_SPELLED[self.kind]}" if self.kind in _SPELLED else "FALSE"
                names, tests = zip(*self._classes({finding.fault for finding in group}), strict=True)
                yield f"is not {one_of(names)}", f"NOT ({' OR '.join(tests)})".format(**views, spelled=spelled)
            case "negative" | "huge" if first.joint is not None:
                yield joint_need(first.joint, partial(number_at, self._tree))
            case "negative" | "huge" if isinstance(value, int | float):
                op, limit = ("<" if first.fault == "huge" else ">", value) if is_text else limit_of(first, value, usual)
                yield f"{op} {limit:.10g}", f"{no_number} OR {number} {op} {quote_value(float(limit))}"
            case "fraction":
                yield "is a whole number", f"{kind} <> 'float' OR {number} % 1 = 0"
            case "as_float":
                yield "is written with no decimal point", f"{kind} <> 'float'"
            case "longer_list" if type(value) is int:
                yield f"has fewer than {value} items", f"{kind} <> 'list' OR {size} < {value}"
            case "format" if first.pattern:
                # An empty text has a probe of its own, here and below.
                yield first.need, f"{kind} <> 'text' OR {size} = 0 OR {text} RLIKE {quote_value(first.pattern)}"
            case "new_key":
                objects = (place.value for place in self._tree.places(self._tree.path_of(self._name)))
                keys = {key for found in objects if type(found) is dict for key in found}
                # Counting needs no JSON text, and so is quicker than listing the keys.
                known = sorted({*keys, *map(str, first.named or ())})
                count = " + ".join(f"CAST({view(path / key, 'kind')} <> 'absent' AS INT)" for key in known)
                if 0 < len(known) <= _MAX_KEYS:
                    yield "has no key that the consumer does not know", f"{kind} <> 'object' OR {size} = {count}"
            case "unseen" if usual.categories:
                named = [word for word in first.named or () if isinstance(word, str) == is_text]
                values, subject = {*usual.categories, *named}, text if is_text else number
                if is_text and "padding" in first.lenient:
                    values, subject = {str(value).strip() for value in values}, f"trim({subject})"
                if is_text and "case" in first.lenient:
                    values, subject = {str(value).lower() for value in values}, f"lower({subject})"
                need = f"is one of the sample's {len(usual.categories)} values"
                need += f", or of {len(named)} more that the code names" * bool(named)
                other = f"{kind} <> 'text' OR {size} = 0" if is_text else no_number
                yield need, f"{other} OR {subject} IN ({listed(values)})"

    def _classes(self, faults: set[str]) -> Iterator[tuple[str, str]]:
        for (name, test), classes in _KINDS.items():
            if faults >= classes.keys() - ({"as_text"} if self.kind not in _SPELLED else set()):
                yield name, test
            else:
                yield from ((noun, f"({test} AND {part})") for f, (noun, part) in classes.items() if f in faults)

    def _condition(self, when: When) -> tuple[str, str]:
        path, value = self._tree.path_of(when.field), when.values[0]
        if when.fact == "given":
            return "given" if value else "missing", f"{view(path, 'kind')} {'NOT ' * bool(value)}IN ('absent', 'null')"
        if isinstance(value, str):
            return one_of(list(map(repr, when.values))), f"{view(path, 'text')} IN ({listed(map(str, when.values))})"
        words, op = {"at_least": ("at least ", ">="), "at_most": ("at most ", "<=")}.get(when.fact, ("", "="))
        return f"{words}{value}".lower(), f"{number_at(self._tree, when.field)} {op} {quote_value(float(value))}"
