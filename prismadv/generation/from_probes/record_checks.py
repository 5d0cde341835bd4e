"""Checks on views for what probes found in records, each limited to the kinds of record that suffered."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from prismadv.evidence.faults.shapes import KIND_NOUNS, OTHER_KINDS
from prismadv.evidence.probing.record_edits import field_among, usual_values
from prismadv.evidence.probing.report import Among, Finding
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.regularities import as_number
from prismadv.generation.from_probes.column_checks import as_constraints, column_checks, compliance, listed, only_when
from prismadv.generation.write_constraints import one_of
from prismadv.predicates import quote_name, quote_value
from prismadv.predicates.paths import Fact, FieldPath
from prismadv.suites.constraints.constraint import Constraint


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
            subject = view(self._tree.path_of(when.field), "text" if isinstance(when.values[0], str) else "number")
            checks = (only_when(check, when, subject) for check in checks)
        return as_constraints(checks, self._blocks(finding))

    def limited(self, check: Constraint, findings: Sequence[Finding]) -> Constraint:
        """To the kinds of record in which these findings, all about one field, were made."""
        kinds = [finding.among for finding in findings if finding.among and not self._hides_kind(finding)]
        if (first := findings[0]).fault == "drop" and not any(self._tells(first.column, k) for k in self._kinds):
            kinds = [kind for kind in self._kinds if field_among(self._tree, first.column, kind).places]
        if not kinds:
            return check
        field, values = kinds[0].field, sorted({kind.value for kind in kinds if kind.value is not None})
        text = view(self._tree.path_of(field), "text")
        tests = [f"{text} IN ({listed(values)})"] * bool(values)
        names = list(map(repr, values))
        if any(kind.value is None for kind in kinds):
            tests.append(f"{text} IS NULL")
            names.append("missing")
        where = f"({' OR '.join(tests)})" if len(tests) > 1 else tests[0]
        label = f"{check.label} where {field} is {one_of(names)}"
        return check.revised(label=label, where=" AND ".join(filter(None, [where, check.where])))

    def _blocks(self, finding: Finding) -> bool:
        if not self._hides_kind(finding):
            return finding.blocks
        # With this field changed, no filter can tell whether the record is of a kind that suffers.
        suffering = {kind for kind, other in self._found[finding.column, finding.fault].items() if other.blocks}
        return finding.among in suffering and all(kind in suffering for kind in self._kinds if kind.value is not None)

    def _is_implied(self, finding: Finding) -> bool:
        """A wider fault of the same field did as much harm, and its check covers this one."""
        wider: Iterable[Finding] = ()
        if finding.fault == "drop":
            wider = self._found.get((finding.column, "absent_key"), {}).values()
        elif finding.fault == "text":
            wider = filter(None, [self._found.get((finding.column, "as_text"), {}).get(finding.among)])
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
        kind, text = view(path, "kind"), view(path, "text")
        usual = usual_values(self._tree, name, finding.fault, finding.among)

        def rows(label: str, predicate: str, **more: object) -> dict[str, Any]:
            return compliance(f"{name} {label}", predicate, **more)

        match finding.fault:
            case fault if need := plain_need(finding, path):
                yield rows(*need, where=has_parent(path) if fault == "absent_key" else None)
            case "drop":
                yield rows("is present in some record", f"{kind} <> 'absent'", where=has_parent(path), expect="> 0")
            case fault if fault in OTHER_KINDS:
                faults = self._other_kinds(finding)
                kinds = ", ".join(quote_value(kind) for fault in faults for kind in OTHER_KINDS[fault])
                yield rows(f"is not {one_of([KIND_NOUNS[fault] for fault in faults])}", f"{kind} NOT IN ({kinds})")
            case "empty_list":
                yield rows("is not an empty list", f"{kind} <> 'list' OR {view(path, 'size')} > 0")
            case "text" if usual.kind == "number":
                yield rows("reads as a number", f"{text} IS NULL OR CAST({text} AS DOUBLE) IS NOT NULL")
            case "text" if usual.kind == "boolean":
                yield rows("reads as a boolean", f"{text} IS NULL OR lower({text}) IN ('true', 'false')")
            case _ if usual.places:
                source = path.view("text" if usual.kind == "text" else "number")
                yield from column_checks(finding, usual, source, partial(number_at, self._tree))

    def _other_kinds(self, finding: Finding) -> list[str]:
        """All that do this field as much harm in this kind of record go into one check."""
        alike = {
            other.fault
            for other in self._unexplained
            if (other.column, other.among, other.when) == (finding.column, finding.among, finding.when)
            and self._blocks(other) == self._blocks(finding)
        }
        return [fault for fault in OTHER_KINDS if fault in alike]


def plain_need(finding: Finding, path: FieldPath) -> tuple[str, str] | None:
    """In words and as a predicate, for the faults that mean the same in probes through files and through Kafka."""
    kind, size = view(path, "kind"), view(path, "size")
    if finding.fault == "shorter_list" and type(cut := next(iter(finding.values), None)) is int:
        return f"has at least {cut + 1} items, or none", f"{kind} <> 'list' OR {size} = 0 OR {size} > {cut}"
    needs = {"absent_key": ("is present", f"{kind} <> 'absent'"), "null": ("is never null", f"{kind} <> 'null'")}
    return needs.get(finding.fault)


def has_parent(path: FieldPath) -> str | None:
    """A key is also absent where its object is, and that has a probe of its own."""
    return f"{view(path.parent, 'kind')} = 'object'" if path.parent.steps else None


def number_at(tree: RecordTree, name: str) -> str:
    return as_number(tree.path_of(name).view("number"))


def view(path: FieldPath, fact: Fact) -> str:
    return quote_name(path.view(fact))
