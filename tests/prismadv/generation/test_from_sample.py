"""The same sample and the same fault, for a task that leans on a regularity and for one that does not."""

import random

import polars as pl
import pytest

from prismadv import Validator
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Proposal
from prismadv.suites.constraints.constraint import Constraint
from tests.support.generation import decision, suite_for, with_first
from tests.support.suites import check, holds

chance = random.Random(1)
ORDERED = [chance.randint(1, 30) for _ in range(300)]
ROUTES = [chance.sample(["Bern", "Chur", "Graz", "Linz", "Metz", "Ulm"], 2) for _ in ORDERED]
SAMPLE = {
    "id": list(range(300)),
    "ordered": ORDERED,
    "shipped": [max(count - chance.choice([0, 0, 1, 5]), 0) for count in ORDERED],
    "kg": [round(chance.gauss(40, 5), 1) for _ in ORDERED],
    "rating": [chance.randint(2, 9) for _ in ORDERED],
    "size": [f"{chance.randint(10, 90)}*{chance.randint(10, 90)}" for _ in ORDERED],
    "origin": [route[0] for route in ROUTES],
    "target": [route[1] for route in ROUTES],
    "payer": [chance.choice(route) for route in ROUTES],
}


def with_many(**values):
    """The sample with these values in a tenth of its rows."""
    return SAMPLE | {name: [value] * 30 + SAMPLE[name][30:] for name, value in values.items()}


def task(expression):
    return f"import pandas as pd\ndf = pd.read_csv('in.csv')\ndf['out'] = {expression}\ndf.to_csv('out.csv')\n"


@pytest.mark.parametrize(
    ("fault", "fragile", "robust"),
    [
        ({"kg": 4000.0}, "df.kg - df.kg.mean()", "df.kg - df.kg.median()"),
        ({"kg": 4000.0}, "df.kg / df.kg.std()", "df.kg.clip(0, 80) / df.kg.clip(0, 80).std()"),
        ({"kg": -3.0}, "df.kg * 2.2", "df.kg.abs() * 2.2"),
        ({"kg": -3.0}, "df.kg * 2.2", "df[df.kg > 0].kg * 2.2"),
        ({"kg": None}, "df.kg.cumsum()", "df.kg.fillna(0).cumsum()"),
        (
            {"origin": "Rome"},
            "df.origin.replace({'Bern': 'CH', 'Chur': 'CH', 'Graz': 'AT', 'Wien': 'AT'})",
            "df.origin == 'Bern'",
        ),
        ({"rating": 70}, "df.rating / 10", "df.rating.clip(0, 10) / 10"),
        ({"rating": 70}, "10 - df.rating", "df.rating > 5"),
        ({"rating": 2.5}, "df.rating.astype(int)", "df.rating * 2"),
        ({"size": "*30"}, "df['size'].str.split('*').str[0]", "df['size'].str.upper()"),
        ({"shipped": 29, "ordered": 3}, "df.ordered - df.shipped", "df.ordered * 2"),
        (
            {"payer": "Ulm", "origin": "Bern", "target": "Chur"},
            "df.origin.where(df.payer == df.target, df.target)",
            "df.payer",
        ),
    ],
)
def test_a_regularity_blocks_only_the_task_that_leans_on_it(fault, fragile, robust):
    suites = [suite_for(task(expression), SAMPLE) for expression in (fragile, robust)]
    assert [decision(suite, with_many(**fault)) for suite in suites] == ["reject", "pass"]
    assert [decision(suite, SAMPLE) for suite in suites] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("expression", "on_a_dropped_row"),
    [("df.kg * 2.2", "pass"), ("df.kg - df.kg.mean()", "reject"), ("df.kg.cumsum()", "reject")],
)
def test_a_dropped_row_blocks_only_if_it_reaches_the_others(expression, on_a_dropped_row):
    suite = suite_for(task(f"{expression}\ndf = df[df.origin != 'Ulm']"), SAMPLE)
    assert decision(suite, with_many(kg=-3.0, origin="Bern")) == "reject"
    assert decision(suite, with_many(kg=-3.0, origin="Ulm")) == on_a_dropped_row


def test_one_odd_row_warns_where_the_sample_is_the_only_evidence_and_blocks_where_the_code_is():
    suite = suite_for(task("df.kg.sum() + 1 / df.rating"), SAMPLE)
    [refund], [zero] = (
        Validator([suite]).validate(pl.DataFrame(with_first(SAMPLE, **one))) for one in ({"kg": -3.0}, {"rating": 0})
    )
    assert (refund.decision, {(r.basis, r.severity) for r in refund.violations}) == ("pass", {("sample", "warning")})
    assert (zero.decision, {r.basis for r in zero.violations if r.severity == "error"}) == ("reject", {"code"})


def test_a_level_that_moves_through_the_sample_may_move_on():
    cooling = [round(30 - i / 15 + chance.random() * 6, 1) for i in range(300)]
    frost = SAMPLE | {"kg": [-2.0] * 300}
    decisions = [
        decision(suite_for(task("df.kg * 2"), SAMPLE | {"kg": kg}), frost)
        for kg in (cooling, chance.sample(cooling, 300))
    ]
    assert decisions == ["pass", "reject"]


def test_gaps_at_the_sample_s_own_rate_are_not_worth_a_warning():
    sample = SAMPLE | {"kg": [None if i % 40 == 0 else kg for i, kg in enumerate(SAMPLE["kg"])]}
    suite = suite_for(task("df.kg.cumsum()"), sample)
    assert not Validator([suite]).validate(pl.DataFrame(sample))[0].violations
    assert decision(suite, sample | {"kg": [None] * 100 + sample["kg"][100:]}) == "reject"


def test_what_was_merely_seen_is_a_warning():
    suite = suite_for(task("df.groupby('origin').kg.transform('sum') + df.id"), SAMPLE)
    assert decision(suite, with_first(SAMPLE, origin="Z", kg=90.0, id=1)) == "pass"
    warnings = {constraint.label for constraint in suite.constraints if constraint.severity == "warning"}
    assert {"id is unique", "origin is one of 'Bern', 'Chur', 'Graz', 'Linz', 'Metz', 'Ulm'"} <= warnings


def test_a_small_sample_makes_no_law():
    few = {name: values[:30] for name, values in SAMPLE.items()}
    assert decision(suite_for(task("df.kg - df.kg.mean()"), few), with_first(few, kg=4000.0)) == "pass"


def test_a_model_blocks_unless_it_restates_the_sample_or_leaves_the_code():
    proposed = {
        "error": [holds("kg < 70")],
        "warning": [
            holds(f"origin IN {tuple(sorted(set(SAMPLE['origin'])))}"),
            holds("rating < 10"),
            check("uniqueness", columns=["id"]),
        ],
        None: [holds("kg < 20")],
    }
    wanted = {Constraint(**fields, origin="model"): grade for grade, group in proposed.items() for fields in group}
    suite = suite_for(
        task("df.kg * df.id * (df.origin == 'Ulm')"),
        SAMPLE,
        model=lambda *_: Proposal([Candidate(constraint, "Said so.", ()) for constraint in wanted]),
    )
    grades = {constraint.id: constraint.severity for constraint in suite.constraints}
    assert {constraint: grades.get(constraint.id) for constraint in wanted} == wanted
