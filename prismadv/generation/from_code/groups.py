"""Turn what the code needs of each group of rows into a constraint."""

from prismadv.evidence.code.dataflow import Flow, Need
from prismadv.evidence.code.symbolic.algebra import case, compare
from prismadv.evidence.code.symbolic.groups import Grouping, groupings_of, unmarked
from prismadv.evidence.code.symbolic.logic import beyond, both, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import COMPARISONS, Op
from prismadv.evidence.code.symbolic.simplify import possible
from prismadv.evidence.code.symbolic.sql_text import InexpressibleError, to_sql
from prismadv.evidence.code.symbolic.terms import NULL, ONE, TRUE, ZERO, Term, make
from prismadv.evidence.code.symbolic.wording import describe
from prismadv.generation.write_constraints import constraint_on, label_within
from prismadv.suites.constraints.constraint import Constraint

_FUNCTIONS = {"sum": "sum", "mean": "avg", "min": "min", "max": "max"}
# A test of the extreme of all groups that holds if it does for some group.
_FOR_SOME = {("min", "<", True), ("max", ">", True), ("min", ">", False), ("max", "<", False)}


def forbid_in_groups(clause: Term) -> Constraint | None:
    """No group may meet the clause. None where the metric cannot say so, or where a part of it may be a guard."""
    *context, failure = conjuncts(clause)
    failure = _of_some_group(failure)
    try:
        grouping = _grouping_of(failure)
        summaries = _Summaries(grouping)
        tests = []
        for part in conjuncts(beyond(both(grouping.rows, *context), both(summaries.rows, grouping.mark))):
            if part.per_row and not part.grouped:
                tests.append(compare(">", summaries.count(part), ZERO))
            elif part.grouped and not _is_of_batch(part):
                tests.append(summaries.stated(part))
            elif _may_guard(part, failure):
                return None
        suffers = both(*tests, summaries.stated(failure))
        if not possible(suffers):
            return None
        keys = list(map(_key, grouping.keys))
        metric = {"kind": "group_compliance", "by": keys, "having": to_sql(negate(suffers))}
        label = f"in each group by {' and '.join(keys)}, {describe(suffers, holds=False)}"
        metric["null_keys"] = "dropped" if grouping.drops_missing else "grouped"
        return constraint_on(summaries.rows, label_within(label, summaries.rows), metric=metric)
    except (InexpressibleError, ValueError):
        return None


def is_provided_for(need: Need, flow: Flow) -> bool:
    """The code looks at the damaged result, or tests the same of each group in a way that was not followed here."""
    if need.failure is TRUE:
        return False
    tests = [term for term in flow.steps if term.grouped and term.kind == "boolean"]
    tests += [part for use in flow.uses if use.when.grouped for part in use.when.walk()]
    looks = (test for test in tests if test.op in (Op.MISSING, Op.INFINITE))
    if need.result is not None and any(need.result in test.walk() for test in looks):
        return True
    followed = {
        part
        for other in flow.needs
        if other.failure.grouped or (other.failure is TRUE and other.when.grouped)
        for part in both(other.when, other.failure).walk()
    }
    return any(_may_guard(test, need.failure) for test in tests if test.op in COMPARISONS and test not in followed)


class _Summaries:
    """Writes the aggregates of one grouping as SQL's."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping
        self.rows = _row_filter(grouping)

    def stated(self, term: Term) -> Term:
        if not term.grouped:
            if term.reads_batch:
                raise InexpressibleError
            return term
        if term.op is Op.WINDOW:
            return self.stated(term.args[0])
        if term.op in (Op.AND, Op.OR, Op.NOT):
            parts = list(map(self.stated, term.args))
            return negate(parts[0]) if term.op is Op.NOT else (both if term.op is Op.AND else either)(*parts)
        if term.op is Op.AGGREGATE:
            return self._aggregate(term, term.value)
        subject = _unwrapped(term.args[0]) if term.args else term
        if subject.op is Op.AGGREGATE and subject.value in ("std", "var") and term.args[-1].number == 0:
            # One value has a deviation of zero or none at all, and is as bad a divisor as many equal ones.
            if term.op not in (Op.EQUAL, Op.AT_MOST, Op.GREATER):
                raise InexpressibleError
            return compare(term.op.value, self._aggregate(subject, "nunique"), ONE)
        return make(term.op, *map(self.stated, term.args), value=term.value, kind=term.kind)

    def count(self, rows: Term) -> Term:
        if rows is TRUE:
            return _summary("count(*)", "the number of rows")
        return _summary(f"count_if({to_sql(rows)})", f"the number of rows where {describe(rows)}")

    def _aggregate(self, term: Term, name: str) -> Term:
        own = _grouping_of(term)
        if (own.keys, _row_filter(own)) != (self._grouping.keys, self.rows):
            raise InexpressibleError
        rows = beyond(unmarked(term.args[0]), own.rows)
        if name in ("count", "counts"):
            return self.count(rows)
        if name == "any":
            return compare(">", self.count(rows), ZERO)
        if name not in (*_FUNCTIONS, "nunique") or len(term.args) != 2:
            raise InexpressibleError
        operand = term.args[1]
        if operand.kind == "boolean" and name != "nunique":
            operand = case(operand, ONE, ZERO)
        values = to_sql(case(rows, operand, NULL))
        words = describe(make(Op.AGGREGATE, rows, term.args[1], value=name))
        if name == "nunique":
            return _summary(f"count(DISTINCT {values})", words)
        sql = f"{_FUNCTIONS[name]}({values})"
        starts_at_zero = name == "sum" and own.library in ("pandas", "polars")
        return _summary(f"coalesce({sql}, 0)" if starts_at_zero else sql, words)


def _summary(sql: str, words: str) -> Term:
    return make(Op.SUMMARY, value=(sql, words), kind="number")


def _unwrapped(term: Term) -> Term:
    return _unwrapped(term.args[0]) if term.op is Op.WINDOW else term


def _row_filter(grouping: Grouping) -> Term:
    """A test of whole groups leaves the others as they are, so it is no filter of their rows."""
    return both(*(part for part in conjuncts(grouping.rows) if not part.grouped))


def _grouping_of(term: Term) -> Grouping:
    """That of the first aggregate over a group."""
    for part in term.walk():
        if part.op is Op.AGGREGATE:
            found = groupings_of(part.args[0])
            if part.value == "counts":
                found.append(Grouping(part.args[1:], part.args[0], "pandas", drops_missing=True))
            if len(found) != 1 or not found[0].keys:
                break
            return found[0]
    raise InexpressibleError


def _is_of_batch(test: Term) -> bool:
    """It sums up all groups."""
    subject = test
    while subject.args and subject.op is not Op.AGGREGATE:
        subject = subject.args[0]
    return subject.op is Op.AGGREGATE and subject.value != "counts" and not groupings_of(subject.args[0])


def _of_some_group(failure: Term) -> Term:
    """`sizes.min() < 3` says that some group's size is."""
    holds = failure.op is not Op.NOT
    test = failure if holds else failure.args[0]
    if test.op in COMPARISONS and test.args[0].op is Op.AGGREGATE and _is_of_batch(test):
        extreme, limit = test.args
        if (extreme.value, test.op.value[0], holds) in _FOR_SOME and extreme.args[1].grouped:
            each = compare(test.op.value, extreme.args[1], limit)
            return each if holds else negate(each)
    return failure


def _may_guard(test: Term, failure: Term) -> bool:
    """It is about the same columns, or both are about the groups' sizes."""
    count_rows = (any(p.grouped and p.value in ("count", "counts") for p in term.walk()) for term in (test, failure))
    return not test.columns.isdisjoint(failure.columns) or all(count_rows)


def _key(term: Term) -> str:
    """Any other function of a column may put several of its values into one group."""
    source = term.args[0] if term.op is Op.TEXT else term
    if source.op is not Op.COLUMN:
        raise InexpressibleError
    return str(source.value)
