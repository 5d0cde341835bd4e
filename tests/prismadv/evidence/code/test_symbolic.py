"""The algebra of conditions, held against a plain evaluation of the same terms on random records."""

import random
from itertools import product

import pytest

from prismadv import Validator
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among, arithmetic, case, compare, missing, truth
from prismadv.evidence.code.symbolic.intervals import interval
from prismadv.evidence.code.symbolic.logic import both, clauses, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.simplify import possible, simplified
from prismadv.evidence.code.symbolic.sql_text import to_sql
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, ZERO, column, field, literal, make
from prismadv.evidence.code.symbolic.wording import describe
from prismadv.predicates.comparisons import COMPARE
from prismadv.predicates.paths import JSON_KINDS, kind_of
from prismadv.suites.suite import Suite
from prismadv.tables import table_of_records
from tests.support.suites import holds

ABSENT = object()
VALUES = [ABSENT, None, True, 0, 2, 2.5, "", "x", "y", [], [1], {}]
RECORDS = [
    {key: value for key, value in (("a", a), ("b", b)) if value is not ABSENT}
    for a, b in product(VALUES, [*VALUES, *({"c": c} for c in VALUES[1:])])
]
ROOT = Place(lambda: [{"a": 1, "b": {"c": "x"}}])
A, B, C = field(ROOT / "a"), field(ROOT / "b"), field(ROOT / "b" / "c")


def value_at(term, record):
    for step in term.value.path.steps:
        record = record.get(step, ABSENT) if isinstance(record, dict) else ABSENT
    return record


def evaluate(term, record):
    if term.op in (Op.LITERAL, Op.FIELD):
        return term.value if term.is_literal else value_at(term, record)
    args = [evaluate(arg, record) for arg in term.args]
    match term.op:
        case Op.AND | Op.OR:
            return (all if term.op is Op.AND else any)(args)
        case Op.NOT:
            return not args[0]
        case Op.KIND:
            return ("absent" if args[0] is ABSENT else kind_of(args[0])) in term.value
        case Op.TRUTH:
            return args[0] is not ABSENT and bool(args[0])
        case Op.IN:
            return args[0] in term.value
    return (term.op is Op.EQUAL or isinstance(args[0], int | float)) and COMPARE[term.op.value](*args)


def random_test(rng):
    subject = rng.choice([A, A, B, C, C])
    return rng.choice(
        [
            kinds.is_kind(subject, rng.sample(sorted(JSON_KINDS), rng.randint(1, 7))),
            missing(subject),
            truth(subject),
            among(subject, rng.sample(["x", "y", "", 0, 2, None], 2)),
            compare("=", subject, literal(rng.choice(["x", "", 2]))),
            compare(rng.choice(["<", "<=", ">", ">="]), subject, literal(rng.choice([0, 2, 2.5]))),
        ]
    )


def random_condition(rng, depth=3):
    """A term, and what it must come to on each record, worked out apart from the constructors that simplify."""
    if not depth or rng.random() < 0.2:
        test = random_test(rng)
        return test, [evaluate(test, record) for record in RECORDS]
    terms, truths = zip(*(random_condition(rng, depth - 1) for _ in range(rng.randint(2, 3))), strict=True)
    join, fold = rng.choice([(both, all), (either, any)])
    term, truth_ = join(*terms), [fold(row) for row in zip(*truths, strict=True)]
    return (negate(term), [not holds for holds in truth_]) if rng.random() < 0.3 else (term, truth_)


CONDITIONS = [random_condition(random.Random(seed)) for seed in range(300)]


def test_simplifying_and_splitting_keep_a_condition_s_meaning():
    for term, expected in CONDITIONS:
        for same in (term, simplified(term), either(*clauses(term))):
            assert [evaluate(same, record) for record in RECORDS] == expected, describe(term)


def test_only_a_condition_that_no_record_meets_is_impossible():
    impossible = [expected for term, expected in CONDITIONS if not possible(term)]
    assert len(impossible) > 10
    assert not any(map(any, impossible))


@pytest.mark.parametrize("engine", ["embedded", pytest.param("spark", marks=pytest.mark.spark)])
def test_a_condition_s_sql_holds_on_the_same_records(engine):
    stated = {to_sql(term): expected for term, expected in CONDITIONS[:60] if not term.is_literal}
    suite = Suite.model_validate({"task": "t", "constraints": [holds(sql) for sql in stated]})
    [verdict] = Validator([suite], engine).validate(table_of_records(RECORDS), rows_named=0)
    assert [round(result.observed * len(RECORDS)) for result in verdict.results] == list(map(sum, stated.values()))


X = column("x", "number")


@pytest.mark.parametrize(
    "parts",
    [
        (missing(X), negate(missing(X))),
        (missing(X), compare(">", X, ZERO)),
        (compare(">", X, literal(5)), compare("<=", X, literal(5))),
        (compare("=", A, literal("x")), among(A, ["y", "z"])),
        (compare("=", A, literal("x")), kinds.is_kind(A, kinds.NUMBERS)),
        (missing(B), negate(missing(C))),
        (either(missing(A), missing(C)), truth(A), truth(C)),
    ],
)
def test_a_contradiction_is_found(parts):
    assert not possible(both(*parts))


def test_a_default_takes_the_place_of_an_absent_key_but_not_of_a_null():
    with_default = case(kinds.is_kind(A, kinds.ABSENT), ZERO, A)
    assert kinds.is_not(with_default, kinds.NUMBERS).value == {"null", "text", "list", "object"}


def test_arithmetic_alone_settles_some_comparisons():
    distance = arithmetic("+", make(Op.ABS, X, kind="number"), literal(1))
    assert interval(distance)[0] == 1
    assert compare("=", distance, ZERO) is FALSE
    assert compare(">", arithmetic("*", X, literal(-2)), literal(6)) is compare("<", X, literal(-3))
    assert either(truth(A), negate(truth(A))) is TRUE


def test_a_large_integer_keeps_all_its_digits():
    assert to_sql(compare("<", A, literal(2**62 + 1))) == f"`a.number()` < {2**62 + 1}"


@pytest.mark.parametrize(
    ("term", "words"),
    [
        (negate(missing(C)), "b.c is present and not null"),
        (kinds.is_kind(A, kinds.NUMBERS | kinds.ABSENT), "a is a number or absent"),
        (kinds.is_kind(A, kinds.HASHABLE), "a is not a list or an object"),
    ],
)
def test_kinds_are_put_in_few_words(term, words):
    assert describe(term) == words
