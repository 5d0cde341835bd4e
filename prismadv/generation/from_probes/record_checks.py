"""Checks on views for what probes found in records, each limited to the kinds of record that suffered."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from prismadv.evidence.faults.shapes import OTHER_KINDS
from prismadv.evidence.probing.findings import field_among, usual_values
from prismadv.evidence.probing.report import Among, Finding
from prismadv.evidence.profile import RecordTree
from prismadv.generation.from_probes.column_checks import as_constraints, only_when, value_checks
from prismadv.predicates import quote_name, quote_value
from prismadv.predicates.paths import FieldPath
from prismadv.suites.constraints.constraint import Constraint

_NOUNS = {
    "as_text": "text",
    "as_number": "a number",
    "as_list": "a list",
    "as_object": "an object",
    "as_boolean": "a boolean",
}


class RecordChecks:
    def __init__(self, tree: RecordTree, findings: Sequence[Finding], unexplained: Sequence[Finding]) -> None:
        """`unexplained` are the harmful findings that no check of the code catches, the gravest first."""
        self._tree, self._unexplained = tree, unexplained
        self._found: dict[tuple[str, str], dict[Among | None, Finding]] = {}
        for finding in findings:
            self._found.setdefault((finding.column, finding.fault), {})[finding.among] = finding
        self._kinds = list(dict.fromkeys(finding.among for finding in findings if finding.among))

    def against(self, finding: Finding) -> list[Constraint]:
        """Alternatives, the best first, and not yet limited to any kind."""
        if self._is_implied(finding):
            return []
        checks = self._checks(finding)
        if (when := finding.when) is not None:
            view = self._tree.path_of(when.field).view("text" if isinstance(when.values[0], str) else "number")
            checks = (only_when(check, when, quote_name(view)) for check in checks)
        return as_constraints(checks, "error" if self._blocks(finding) else "warning")

    def limited(self, check: Constraint, findings: Sequence[Finding]) -> Constraint:
        """To the kinds of record in which these findings, all about one field, were made."""
        kinds = [finding.among for finding in findings if finding.among and not self._hides_kind(finding)]
        if (first := findings[0]).fault == "drop" and not any(self._tells(first.column, k) for k in self._kinds):
            kinds = [kind for kind in self._kinds if field_among(self._tree, first.column, kind).places]
        if not kinds:
            return check
        field, values = kinds[0].field, sorted({kind.value for kind in kinds if kind.value is not None})
        view = quote_name(self._tree.path_of(field).view("text"))
        tests = [f"{view} IN ({_listed(values)})"] * bool(values)
        names = list(map(repr, values))
        if any(kind.value is None for kind in kinds):
            tests.append(f"{view} IS NULL")
            names.append("missing")
        where = f"({' OR '.join(tests)})" if len(tests) > 1 else tests[0]
        label = f"{check.label} where {field} is {either(names)}"
        return check.revised(label=label, where=" AND ".join(filter(None, [where, check.where])))

    def _blocks(self, finding: Finding) -> bool:
        if not self._hides_kind(finding):
            return finding.blocks
        # With this field changed, no filter can tell whether the record is of a kind that suffers.
        suffering = {kind for kind, other in self._found[finding.column, finding.fault].items() if other.blocks}
        return finding.among in suffering and all(kind in suffering for kind in self._kinds if kind.value is not None)

    def _is_implied(self, finding: Finding) -> bool:
        """A wider fault of the same field did as much harm, and its check covers this one."""
        if finding.fault == "drop":
            wider = list(self._found.get((finding.column, "absent_key"), {}).values())
        elif finding.fault == "text" and (
            quoted := self._found.get((finding.column, "as_text"), {}).get(finding.among)
        ):
            wider = [quoted]
        else:
            return False
        return any(
            other.effect != "none" and other.when in (None, finding.when) and other.blocks >= finding.blocks
            for other in wider
        )

    def _hides_kind(self, finding: Finding) -> bool:
        return finding.among is not None and self._tells(finding.column, finding.among)

    def _tells(self, name: str, among: Among) -> bool:
        return self._tree.path_of(among.field).is_within(self._tree.path_of(name))

    def _checks(self, finding: Finding) -> Iterator[dict[str, Any]]:
        name, path = finding.column, self._tree.path_of(finding.column)
        kind, text, size = (quote_name(path.view(fact)) for fact in ("kind", "text", "size"))
        value = finding.values[0] if finding.values else None
        usual = usual_values(self._tree, name, finding.fault, finding.among)

        def rows(label: str, predicate: str, **more: object) -> dict[str, Any]:
            return {"label": f"{name} {label}", "metric": {"kind": "compliance", "predicate": predicate}, **more}

        match finding.fault:
            case "absent_key":
                yield rows("is present", f"{kind} <> 'absent'", where=_has_parent(path))
            case "drop":
                yield rows("is present in some record", f"{kind} <> 'absent'", where=_has_parent(path), expect="> 0")
            case "null":
                yield rows("is never null", f"{kind} <> 'null'")
            case fault if fault in OTHER_KINDS:
                faults = self._other_kinds(finding)
                kinds = _listed(kind for fault in faults for kind in OTHER_KINDS[fault])
                yield rows(f"is not {either([_NOUNS[fault] for fault in faults])}", f"{kind} NOT IN ({kinds})")
            case "empty_list":
                yield rows("is not an empty list", f"{kind} <> 'list' OR {size} > 0")
            case "shorter_list" if type(value) is int:
                label = f"has at least {value + 1} items, or none"
                yield rows(label, f"{kind} <> 'list' OR {size} = 0 OR {size} > {value}")
            case "text" if usual.kind == "number":
                yield rows("reads as a number", f"{text} IS NULL OR CAST({text} AS DOUBLE) IS NOT NULL")
            case "text" if usual.kind == "boolean":
                yield rows("reads as a boolean", f"{text} IS NULL OR lower({text}) IN ('true', 'false')")
            case _ if usual.places:
                view = path.view("text" if usual.kind == "text" else "number")
                yield from value_checks(finding, usual, view, self._number)

    def _number(self, name: str) -> str:
        return f"CAST({quote_name(self._tree.path_of(name).view('number'))} AS DOUBLE)"

    def _other_kinds(self, finding: Finding) -> list[str]:
        """All that do this field as much harm in this kind of record go into one check."""
        alike = {
            other.fault
            for other in self._unexplained
            if (other.column, other.among, other.when) == (finding.column, finding.among, finding.when)
            and self._blocks(other) == self._blocks(finding)
        }
        return [fault for fault in OTHER_KINDS if fault in alike]


def _has_parent(path: FieldPath) -> str | None:
    """A key is also absent where its object is, and that has a probe of its own."""
    return f"{quote_name(path.parent.view('kind'))} = 'object'" if path.parent.steps else None


def _listed(values: Iterable[str]) -> str:
    return ", ".join(map(quote_value, values))


def either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
