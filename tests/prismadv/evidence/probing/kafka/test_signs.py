import pytest

from prismadv.evidence.probing.kafka.batches import Written
from prismadv.evidence.probing.kafka.signs import cause, errors_in, is_dead_letter, place_in

JAVA = """\
12:00:01.123 [main] ERROR shop.Main - Cannot book offset 7
java.lang.RuntimeException: wrapped
\tat shop.Main.main(Main.java:30)
Caused by: java.lang.ArithmeticException: / by zero
\tat java.base/java.math.BigDecimal.divide(BigDecimal.java:1722)
\tat shop.Handler.handle(Handler.java:12)
"""
NODE = (
    '{"level":"ERROR","message":"eachMessage","stack":"TypeError: no\\n at x (/app/node_modules/a/main.js:3:1)\\n'
    ' at y (/app/main.js:9:4)"}'
)
GO = "panic: runtime error: index out of range\n\ngoroutine 1 [running]:\nmain.pick()\n\t/src/pick.go:21 +0x1d\n"


@pytest.mark.parametrize(
    ("log", "said", "place"),
    [
        (JAVA, "java.lang.ArithmeticException: / by zero", ("src/shop/Handler.java", 12)),
        (NODE, "eachMessage: TypeError: no", ("main.js", 9)),
        (GO, "panic: runtime error: index out of range", ("pick.go", 21)),
        ("2026/01/02 10:00:00 cannot parse order", "cannot parse order", None),
    ],
    ids=["java", "node", "go", "plain"],
)
def test_the_consumers_own_error_and_line_are_found(log, said, place):
    assert errors_in(log)
    assert cause(log, errors_in(log)) == said
    assert place_in(log, ["src/shop/Main.java", "src/shop/Handler.java", "main.js", "pick.go"]) == place


@pytest.mark.parametrize(
    "line",
    ["INFO retry after error", 'level=warn msg="invalid coupon"', '{"level":30,"msg":"failed"}', "done: 5, failed: 0"],
)
def test_a_calm_line_is_no_error(line):
    assert not errors_in(line)


@pytest.mark.parametrize(
    ("topic", "is_one"),
    [
        ("orders.DLT", True),
        ("orders-errors", True),
        ("deadletters", True),
        ("deadlines", False),
        ("rejected-loans", False),
    ],
)
def test_a_business_topic_is_not_taken_for_dead_letters(topic, is_one):
    assert is_dead_letter(Written(topic, b"", b"")) == is_one
