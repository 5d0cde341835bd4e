"""The shapes that are found for a text, as the engine reads them."""

import re
from datetime import datetime

import pytest

from prismadv.evidence.probing.kafka.texts import shapes_needed
from prismadv.predicates import quote_value
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from tests.support.probed import rejects

CASES = {
    "separator": ("ann@a.example", lambda t: t.split("@")[1], ["x@y", "É @ 1"], ["nobody.example"]),
    "space": ("Ann Lee", lambda t: t.split(" ")[1], ["a b c"], ["Cher"]),
    "shortest": ("10115", lambda t: t[2], ["SW1A 1AA", "abc"], ["12"]),
    "longest": ("Kite", lambda t: "x" * len(t) < "x" * 40 or 1 / 0, ["é" * 39], ["y" * 40]),
    "number": ("12.50", float, ["7", "-0.25", "1e3"], ["12,50", "free"]),
    "suffix": ("ORD-1234", lambda t: int(t[4:]), ["ABC-9"], ["ORD-", "ORD-12x"]),
    "code": ("AB-1234", lambda t: re.fullmatch(r"[A-Z]{2}-\d{4}", t)[0], ["XY-0000"], ["XY-00000", "xy-0000"]),
    "time": (
        "2026-03-02T00:06:34Z",
        lambda t: datetime.strptime(t, "%Y-%m-%dT%H:%M:%S%z"),
        ["1999-12-31T23:59:59-05:00"],
        ["2026-03-02", "2026-04-31T00:00:00Z", "2026-03-02T00:06:34", "2026-03-02T25:00:00Z"],
    ),
}


@pytest.mark.parametrize(("usual", "use", "harmless", "harmful"), CASES.values(), ids=CASES)
def test_the_shapes_part_fresh_texts_as_the_code_does(usual, use, harmless, harmful):
    def harms(text):
        try:
            use(text)
        except Exception:
            return True
        return False

    predicates = [f"t RLIKE {quote_value(shape.pattern)}" for shape in shapes_needed(usual, [usual], harms)]
    checks = [Constraint(label="shape", metric={"kind": "compliance", "predicate": p}) for p in predicates]
    texts = [usual, *harmless, *harmful]
    assert list(filter(harms, texts)) == harmful
    assert [text for text in texts if rejects(Suite(task="t", constraints=checks), {"t": text})] == harmful
