import json

import pytest

from prismadv.assessment import Consumer
from prismadv.assessment.impact.assessing import assess
from prismadv.suites.suite import FieldCoverage
from tests.support.generation import suite_for
from tests.support.rentals import consumer_of, edited, first_finding, renamed, rentals, shop, verdicts, write_records
from tests.support.suites import check, holds, suite

FRESH = rentals(120, seed=2)
BOOKED = {
    "type": "booked",
    "rental_id": "r-1",
    "rider": {"id": 3, "plan": "day", "phone": "+491234"},
    "depot": "north",
    "voucher": "SPRING",
    "bikes": [{"hours": 2, "rate": 4.5, "helmet": True}],
}
RETURNED = {key: BOOKED[key] for key in ("rental_id", "rider", "depot")} | {"type": "returned", "distance_km": 12.5}


@pytest.fixture
def ask(tmp_path, tmp_path_factory):
    today, everyone = shop(tmp_path_factory.getbasetemp())

    def ask(records, sample=False, consumers=everyone):
        return assess(write_records(tmp_path / "new.jsonl", records), consumers, sample=today if sample else None)

    ask.sample, ask.consumers = today, everyone
    return ask


def scaled(key, factor):
    def edit(record):
        for holder in (record, *record.get("bikes", ())):
            if key in holder:
                holder[key] *= factor

    return edited(FRESH, edit)


def in_type(kind, edit):
    return edited(FRESH, lambda record: record["type"] == kind and edit(record))


CHANGES = {
    "a new field": (edited(FRESH, lambda record: record.update(channel="app")), {}),
    "an unread field renamed": (renamed(FRESH, "id", "number"), {}),
    "a field dropped where nobody reads it": (in_type("booked", lambda record: record.pop("depot")), {}),
    "a needed field renamed": (renamed(FRESH, "rate", "hourlyRate"), {"billing": "breaks"}),
    "an object renamed": (renamed(FRESH, "rider", "customer"), {"billing": "breaks", "texts": "breaks"}),
    "an optional field renamed": (renamed(FRESH, "phone", "phone_number"), {"texts": "changes"}),
    "an optional field of an item renamed": (renamed(FRESH, "helmet", "extras"), {"billing": "changes"}),
    "an optional field dropped": (edited(FRESH, lambda record: record.pop("voucher", 0)), {"billing": "changes"}),
    "a category that is looked up": (renamed(FRESH, "year", "annual"), {"billing": "breaks"}),
    "a category that is compared": (renamed(FRESH, "north", "NORTH"), {"fleet": "changes"}),
    "a type renamed": (renamed(FRESH, "returned", "closed"), {"fleet": "changes"}),
    "a type split": ([*FRESH, BOOKED | {"type": "reserved"}], {"billing": "changes"}),
    "a type added": ([*FRESH, *[{"type": "rated", "rental_id": "r-1", "rider": {}, "stars": 4}] * 9], {}),
    "a number as text": (in_type("returned", lambda record: record.update(distance_km="3.5")), {"fleet": "breaks"}),
    "text as a number": (edited(FRESH, lambda record: record["rider"].update(phone=491234)), {"texts": "changes"}),
    "a smaller unit": (scaled("distance_km", 1000), {"fleet": "changes"}),
    "NaN for a number": (scaled("distance_km", float("nan")), {"fleet": "changes"}),
    "an endless number": (scaled("distance_km", float("inf")), {"fleet": "changes"}),
    "a larger unit": (scaled("distance_km", 0.001), {"fleet": "changes"}),
}


@pytest.mark.parametrize("sample", [False, True], ids=["suites alone", "with a sample"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_touches_only_those_who_depend_on_it(ask, change, sample):
    records, expected = CHANGES[change]
    assert verdicts(ask(records, sample)) == expected


@pytest.mark.parametrize("sample", [False, True])
def test_fresh_records_of_the_same_stream_are_safe(ask, sample):
    assert [verdicts(ask(rentals(100, seed), sample)) for seed in range(3, 9)] == [{}] * 6
    assert verdicts(ask([BOOKED, RETURNED], sample)) == {}


def test_a_break_names_the_field_the_line_the_record_and_the_new_name(ask):
    found = first_finding(ask([RETURNED, *renamed([BOOKED], "rate", "hourlyRate")]), "billing")
    assert (found.field, found.record, found.renamed_to) == ("bikes[*].rate", 2, "bikes[*].hourlyRate")
    assert (found.line.file, found.line.line) == ("billing.py", 7)


def test_a_rename_shows_by_its_name_or_by_its_values(ask):
    found = first_finding(ask(renamed([BOOKED], "phone", "phoneNumber")), "texts")
    assert (found.effect, found.field, found.renamed_to) == ("changes", "rider.phone", "rider.phoneNumber")
    assert first_finding(ask(renamed(FRESH, "voucher", "promotion")), "billing").renamed_to == "promotion"


def test_a_task_that_reads_both_names_is_ready(ask):
    ready = consumer_of("ready", 'print(event["rider"].get("phone_number") or event["rider"].get("phone"))', ask.sample)
    assert verdicts(ask(renamed(FRESH, "phone", "phone_number"), True, [ready])) == {}


def test_a_sample_shows_what_the_suites_do_not_remember(ask):
    cents = scaled("rate", 100)
    assert "bikes[*].rate" in first_finding(ask(cents), "billing").text
    assert verdicts(ask(cents, sample=True)) == {"billing": "changes"}
    miles = edited(
        rentals(), lambda event: "distance_km" in event and event.update(distance_km=event["distance_km"] / 1.1)
    )
    assert verdicts(ask(miles, sample=True)) == {"fleet": "changes"}
    unreachable = in_type("cancelled", lambda record: record["rider"].pop("phone", 0))
    assert (
        first_finding(ask(unreachable, sample=True), "texts").text == 'rider.phone is gone, where type is "cancelled"'
    )


def test_what_the_proposal_does_not_show_is_unknown(ask):
    found = ask([BOOKED] * 50)
    assert verdicts(found) == {"fleet": "unknown"}
    assert 'type = "returned"' in first_finding(found, "fleet").text
    assert verdicts(ask([BOOKED | {"bikes": []}, RETURNED])) == {"billing": "unknown"}
    assert verdicts(ask([{key: BOOKED[key] for key in BOOKED if key != "voucher"}, RETURNED])) == {"billing": "unknown"}


def test_a_suspicion_breaks_only_on_enough_records(ask):
    table = {"n": [number % 17 + 0.5 for number in range(200)]}
    tabular = suite_for("import pandas as pd\nprint(pd.read_csv('a.csv')['n'] * 2)", table)
    assert any(check.support and check.severity == "error" and "negative" in check.label for check in tabular.active)
    consumers = [Consumer("task", None, None, tabular)]
    assert verdicts(ask([{"n": -2.5}] * 5, consumers=consumers)) == {"task": "changes"}
    assert verdicts(ask([{"n": -2.5}] * 30, consumers=consumers)) == {"task": "breaks"}


def test_a_few_records_trip_no_check_of_volume_or_distribution(ask):
    checks = [check("size", ">= 1000"), check("mean", "> 5", column="n"), holds("n > 3", ">= 0.5")]
    written = suite(*checks, check("minimum", ">= 0", column="n"))
    consumers = [Consumer("task", None, None, written.revised(coverage=[{"field": "n", "status": "checked"}]))]
    assert verdicts(ask([{"n": 1}, {"n": 2}], consumers=consumers)) == {}
    assert verdicts(ask([{"n": -1}], consumers=consumers)) == {"task": "breaks"}
    assert verdicts(ask([{"n": 1}] * 100, consumers=consumers)) == {"task": "breaks"}


def test_a_suite_that_cannot_vouch_is_unknown_but_may_still_break(ask):
    needs_id = check("completeness", column="rental_id")
    elsewhere = suite(needs_id, check("membership", columns=["depot"], reference="depots"))
    consumers = [
        Consumer("waiting", "team", "enforce", None),
        Consumer("written", None, None, suite(needs_id)),
        Consumer("blind", None, None, suite().revised(coverage=())),
        Consumer("unchecked", None, None, elsewhere.revised(coverage=[{"field": "depot", "status": "checked"}])),
    ]
    assert set(verdicts(ask(FRESH, consumers=consumers)).items()) == {(one.task, "unknown") for one in consumers}
    assert verdicts(ask(renamed(FRESH, "rental_id", "key"), consumers=consumers))["written"] == "breaks"


@pytest.mark.parametrize("lost", ["depot", ""], ids=["a field", "the record"])
def test_what_was_lost_is_unknown_once_it_is_touched(ask, lost):
    texts = ask.consumers[1]
    entry = FieldCoverage(field=lost, status="lost", reason="it is passed to a library")
    consumers = [texts._replace(suite=texts.suite.revised(coverage=(*texts.suite.coverage, entry)))]
    assert verdicts(ask(FRESH, True, consumers)) == {}
    assert verdicts(ask(renamed(FRESH, "north", "N"), True, consumers)) == {"texts": "unknown"}
    assert verdicts(ask(renamed(FRESH, "depot", "site"), False, consumers)) == {"texts": "unknown"}


def test_a_suite_from_probes_alone_knows_no_lines_and_no_sample(ask):
    probed = suite(holds("`rental_id.kind()` = 'text'") | {"origin": "probe"})
    fields = [{"field": "rental_id", "status": "checked"}, {"field": "voucher", "status": "read"}]
    consumers = [Consumer("java", None, None, probed.revised(coverage=fields))]
    assert verdicts(ask(FRESH, consumers=consumers)) == {}
    assert verdicts(ask(renamed(FRESH, "rental_id", "key"), consumers=consumers)) == {"java": "breaks"}
    assert verdicts(ask(renamed(FRESH, "voucher", "code"), consumers=consumers)) == {"java": "changes"}


def test_records_may_be_a_table_or_one_json_document(ask, tmp_path):
    (tmp_path / "one.json").write_text(json.dumps(renamed(BOOKED, "rate", "price"), indent=2))
    (tmp_path / "two.json").write_text(json.dumps([BOOKED, RETURNED], indent=2))
    assert verdicts(assess(str(tmp_path / "one.json"), ask.consumers))["billing"] == "breaks"
    assert verdicts(assess(str(tmp_path / "two.json"), ask.consumers)) == {}
    code = "import pandas as pd\nprint(1 / pd.read_csv('a.csv')['size (m.)'])"
    consumers = [Consumer("task", None, None, suite_for(code, {"size (m.)": [1.5, 2.5, 4.0] * 10}))]
    for header, expected in (("size (m.)", {}), ("size", {"task": "breaks"})):
        (tmp_path / "new.csv").write_text(f"{header},other\n2.5,x\n")
        assert verdicts(assess(str(tmp_path / "new.csv"), consumers)) == expected
