"""Checks that a key is in the other table from which the task fills a dict or a set."""

from collections.abc import Iterator

from prismadv.evidence.code.dataflow import Need
from prismadv.evidence.code.several_tables import Filled, key_name, key_source
from prismadv.evidence.code.symbolic.algebra import missing
from prismadv.evidence.code.symbolic.logic import both, clauses, conjuncts, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.simplify import simplified
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, is_content
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence, Proposal
from prismadv.generation.write_constraints import constraint_on, label_within, split_rows
from prismadv.predicates.paths import FieldPath, Move
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Membership
from prismadv.tables import Table

_LIKE_A_KEY = 0.5  # The share of its values that are distinct. A topic repeats a key with each update.


def propose_for_lookups(evidence: Evidence) -> Proposal:
    """Samples of two topics need not cover each other, so a few keys that are not found refute nothing."""
    tables = evidence.tables
    if tables is None:
        return Proposal([])
    candidates, notes = [], []
    for need in evidence.flow.needs:
        for test, context in _failed_lookups(need):
            source, key, at = test.value, test.args[0], f"{need.line.file}:{need.line.line}"
            name, wanted = key_name(key), _wanted(key, evidence.sample)
            if name is not None and not wanted:
                continue  # The line serves another table.
            fields = _fields(tables.samples[source.table])
            theirs = source.key or _message_key(fields, wanted)
            if name is None or theirs is None:
                why = "it is computed" if name is None else f"no one field of {source.table} matches it"
                notes.append(f"The key that {at} looks up in {source.table} was lost, since {why}.")
                continue
            rows, unstated = split_rows(simplified(context, negate(missing(key))))
            if rows is FALSE:
                continue
            found = wanted & set(fields.get(theirs, ()))
            if found != wanted:
                notes.append(
                    f"{len(wanted - found):,} of the {len(wanted):,} sampled values of {name} are not in the sample of "
                    f"{source.table}{'' if found else ', so their check only warns'}."
                )
            blocks = need.harm != "handled" and bool(found) and not any(map(is_content, unstated))
            check = _membership(key, source, theirs, rows).revised(severity="error" if blocks else "warning")
            candidates.append(Candidate(check, f"{check.label}, because {need.reason}.", (need.line,)))
    return Proposal(candidates, list(dict.fromkeys(notes)))


def _failed_lookups(need: Need) -> Iterator[tuple[Term, Term]]:
    """Each test that a key is not there, with all else that holds when the task suffers from it."""
    fault = need.when if need.failure is TRUE else need.failure
    if not any(isinstance(part.value, Filled) for part in fault.walk()):
        return
    for clause in clauses(fault):
        if tests := [part for part in conjuncts(clause) if isinstance(part.value, Filled)]:
            whole = clause if need.failure is TRUE else both(need.when, clause)
            # A check on an item's field is measured on the items anyway.
            scopes = {FieldPath(), *(place.path.scope for place in tests[-1].places)}
            kept = (part for part in conjuncts(whole) if all(place.path.scope in scopes for place in part.places))
            if whole is not FALSE:
                yield tests[-1], both(*(p for p in kept if p is not tests[-1] and p.op is not Op.EACH))


def _membership(key: Term, source: Filled, theirs: str, rows: Term) -> Constraint:
    own = key_source(key)
    column = own.value.path.view("value") if own.op is Op.FIELD else own.value
    metric = Membership(columns=(column,), reference=source.table, reference_columns=(theirs,))
    return constraint_on(rows, label_within(f"{key_name(key)} is in {source.table}.{theirs}", rows), metric=metric)


def _wanted(key: Term, sample: Table) -> set[str]:
    own = key_source(key)
    if own.op is Op.FIELD:
        return set(_texts(own.value))
    return set(_fields(sample).get(own.value, ())) if own.op is Op.COLUMN else set()


def _fields(sample: Table) -> dict[str, list[str]]:
    owners = [place for place in Place(sample.records).objects() if Move.EACH not in place.path.steps]
    places = [owner / name for owner in owners for name in owner.keys]
    return {str(place.path if sample.format == "jsonl" else place.path.steps[-1]): _texts(place) for place in places}


def _texts(place: Place) -> list[str]:
    return [str(value) for value in place.values if isinstance(value, str | int | float)]


def _message_key(fields: dict[str, list[str]], wanted: set[str]) -> str | None:
    """The one field that could be a key, and that holds most of the values looked up."""
    matching = [
        name
        for name, values in fields.items()
        if len(set(values)) >= _LIKE_A_KEY * len(values) and 2 * len(wanted.intersection(values)) > len(wanted)
    ]
    return matching[0] if len(matching) == 1 else None
