"""Runs a suite's checks on proposed records, allowing for their being few and picked by hand."""

from collections.abc import Collection, Iterator

from prismadv.assessment.impact.result import Effect, Finding
from prismadv.assessment.impact.suite_fields import Reader, is_on_each_record, is_suspicion, path_of, subjects_of
from prismadv.evidence.profile.regularities import FIRM_ROWS, MIN_ROWS
from prismadv.predicates import quote_name, quote_value
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Size
from prismadv.suites.verdict import Result
from prismadv.tables import Table
from prismadv.validation.validator import Validator


def violations(reader: Reader, proposed: Table, sample: Table | None, absorbed: Collection[str]) -> Iterator[Finding]:
    """`absorbed` are the suspicions whose warnings are left to the comparison of values."""
    wanted = [check for check in reader.suite.active if check.severity == "error" or check.id not in absorbed]
    checks = [_where_read(check, reader) for check in wanted]
    validator = Validator([reader.suite.revised(constraints=tuple(checks))])
    [verdict] = validator.validate(proposed, rows_named=1)
    today = validator.validate(sample, rows_named=0)[0].violations if sample else ()
    already = {result.id for result in today if not result.by_chance}
    for original, check, result in zip(wanted, checks, verdict.results, strict=True):
        field, line = next(iter(subjects_of(check)), None) or None, reader.line_of(check)
        if result.status == "error" and check.severity == "error":
            text = f"could not check that {check.label}: {result.detail}"
            yield Finding(effect="unknown", field=field, text=text, line=line, check=original.id)
        elif result.status == "violated" and (effect := _effect(check, result, proposed.rows)):
            if result.id in already and (effect != "breaks" or is_suspicion(check)):
                continue
            row = next(iter(result.offending_rows), None)
            text = f"{'needs' if effect == 'breaks' else 'expects'} that {check.label}, but {result.detail}"
            text += f" ({row.in_words()})" if row and row.values else ""
            text += "; the sample violates this too" * (result.id in already)
            text += ", too few to judge by" * (effect == "note")
            record = row.row if row else None
            yield Finding(effect=effect, field=field, text=text, line=line, check=original.id, record=record)


def _effect(check: Constraint, result: Result, rows: int) -> Effect | None:
    blocks = result.severity == "error"
    if isinstance(check.metric, Size) and not is_on_each_record(check):
        return None
    # With no reading, a column is missing or of another type, however many records there are.
    if not is_on_each_record(check) and result.observed is not None and rows < FIRM_ROWS:
        return "note" if blocks and rows >= MIN_ROWS else None
    if not is_suspicion(check):
        return "breaks" if blocks else "changes"
    if blocks and rows >= MIN_ROWS:
        return "breaks"
    # Examples are often copies of one record.
    if check.metric.kind == "uniqueness":
        return None
    return "changes" if not result.by_chance or (result.observed or 0) <= 0.5 else None


def _where_read(check: Constraint, reader: Reader) -> Constraint:
    """A warning about the sample covers all records, also those of types in which the task never reads the field."""
    types = reader.types_reading(subjects_of(check)[0]) if check.support and subjects_of(check) else None
    if not types or check.severity == "error" or check.where or reader.type_field is None:
        return check
    view = quote_name(path_of(reader.type_field).view("text"))
    return check.revised(where=f"{view} IN ({', '.join(map(quote_value, sorted(types)))})")
