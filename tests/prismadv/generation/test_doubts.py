"""What the analysis cannot be sure of warns or counts as lost, and what it says is easy to read."""

import textwrap

import pytest

from prismadv import Validator
from prismadv.cli.display import describe_suite
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.suites.coverage import summarise
from prismadv.tables import table_of_records

ITEMS = [{"t": "x", "q": 1}, {"t": "y", "q": 2}]
GOOD = {"n": 1, "s": "ok", "op": "c", "tags": ["vip", "a"], "items": ITEMS, "user": {"name": "a"}}
SAMPLE = [GOOD | {"n": n} for n in range(1, 13)]


def record(*absent, **changes):
    return {key: value for key, value in (GOOD | changes).items() if key not in absent}


@pytest.fixture
def suite_of(tmp_path):
    def generate(body, setup="", sample=SAMPLE):
        loop = "for m in KafkaConsumer('t'):\n    e = json.loads(m.value)\n" + textwrap.indent(body, "    ")
        (tmp_path / "task.py").write_text(f"import json, re\nfrom kafka import KafkaConsumer\n{setup}\n{loop}")
        return generate_suite(load_task(tmp_path / "task.py"), table_of_records(sample))

    return generate


def outcome(suite, one):
    [verdict] = Validator([suite]).validate(table_of_records([one]))
    severities = {result.severity for result in verdict.violations if result.basis == "code"}
    return "blocks" if "error" in severities else "warns" if severities else "passes"


@pytest.mark.parametrize(
    "test",
    [
        "S.startswith('ok')",
        "'ok' in S",
        "'no' in S or S.endswith('k')",
        "S.isalpha()",
        "str(S).isalnum()",
        "re.match('o(?=k)', S)",
        "re.search('^ok', S.lower())",
    ],
)
def test_a_default_is_put_to_the_text_test(suite_of, test):
    for default, if_absent in [("''", "passes"), ("'ok'", "blocks")]:
        suite = suite_of(f"""if {test.replace("S", f"e.get('s', {default})")}:\n    print(e['n'] + 1)""")
        assert (outcome(suite, record("s", "n")), outcome(suite, record("n"))) == (if_absent, "blocks")


def test_a_pattern_that_backtracks_without_end_is_survived(suite_of):
    suite = suite_of(f"print(re.match('(a+)+$', e.get('s', '{'a' * 60}!')).group(0))", sample=[record(s="aa")] * 5)
    assert outcome(suite, record("s")) == "blocks"


@pytest.mark.parametrize(
    ("setup", "body", "named"),
    [
        ("from acme import client", "client.send(e)", "acme.client.send"),
        ("import acme", "acme.Billing().create(e)", "acme.Billing.create"),
        ("import acme, pymongo\ndb = acme.connect()['shop']", "db.orders.insert_one(e)", "acme.connect"),
        ("from acme import Client\nclient = Client()", "client.send(e['user'])", "acme.Client.send"),
        ("import acme", "acme.predict(e)", "acme.predict"),
        ("import acme, pymongo", "globals()['orders'].insert_one(e)", "acme"),
        ("", "globals()['billing'].create(e)", "create"),
    ],
)
def test_a_familiar_verb_of_unknown_code_is_a_loss(suite_of, setup, body, named):
    [loss] = summarise(suite_of(f"print(e['n'] + 1)\n{body}", setup)).losses
    assert named in loss


@pytest.mark.parametrize(
    ("setup", "body"),
    [
        ("import acme, pymongo\ndb = pymongo.MongoClient(acme.URL)['shop']", "db.orders.insert_one(e)"),
        ("import acme, pymongo\ndb = pymongo.MongoClient().shop", "db[acme.NAME].update_one({}, {'$set': e})"),
        ("import acme, redis\nr = redis.Redis()", "r.json().set('k', '$', e)"),
        ("import acme\nfrom elasticsearch import Elasticsearch\nes = Elasticsearch()", "es.index(document=e)"),
        ("import acme, requests", "requests.post(acme.URL, json=e)\nrequests.Session().put('u', json=e)"),
        ("import acme, kafka\nproducer = kafka.KafkaProducer()", "producer.send('out', e)"),
        ("import acme, logging\nlog = logging.getLogger()", "log.info('%s', e)"),
        ("import acme, csv\nwriter = csv.writer(open('f', 'w'))", "writer.writerow([e['n'], e['s']])"),
        ("import dotenv, pymongo", "globals()['orders'].insert_one(e)"),
    ],
)
def test_an_ordinary_sink_is_no_loss(suite_of, setup, body):
    assert summarise(suite_of(f"print(e['n'] + 1)\n{body}", setup)).losses == []


def test_unknown_code_may_fill_in_keys(suite_of):
    body = "print(e['n'])\n{}acme.fill(e)\nprint(e['s'].lower(), e['user']['name'], {{'c': 1}}[e['op']])"
    changed = [record("n"), record(s=5), record("s"), record(user={}), record("op")]
    filled, kept = (suite_of(body.format(start), "import acme") for start in ("", "result = "))
    assert [outcome(filled, one) for one in changed] == ["blocks"] * 2 + ["warns"] * 3
    assert [outcome(kept, one) for one in changed] == ["blocks"] * 5


def test_only_the_object_that_was_handed_over_may_gain_keys(suite_of):
    suite = suite_of("acme.fill(e['user'])\nprint(e['s'], e['user']['name'])", "import acme")
    assert (outcome(suite, record("s")), outcome(suite, record(user={}))) == ("blocks", "warns")


@pytest.mark.parametrize("name", ["vip", "a"])
@pytest.mark.parametrize("word", ["in", "not in"])
def test_membership_in_a_list_is_stated(suite_of, name, word):
    suite = suite_of(f"if {name!r} {word} e.get('tags', []):\n    print(e['n'] + 1)")
    for tags in (["vip", "a"], ["vips", 1], ['b,"vip",'], [], "a vip", "b", {"vip": 1}, {"b": "vip"}):
        reaches = (name in tags) == (word == "in")
        assert outcome(suite, record("n", tags=tags)) == ("blocks" if reaches else "passes"), tags


@pytest.mark.parametrize(
    ("test", "elsewhere"),
    [
        ("any(i['t'] == 'x' for i in e['items'])", {"items": ITEMS[1:]}),
        ("any(i['t'].islower() for i in e['items'])", {"items": [{"t": "X"}]}),
        ("all(i['q'] > 0 for i in e['items'])", {"items": [*ITEMS, {"q": 0}]}),
        ("not any(i['t'] == 'z' for i in e['items'])", {"items": [*ITEMS, {"t": "z"}]}),
        ("sum(i['q'] for i in e['items']) > 2", {"items": ITEMS[:1]}),
        ("len([i for i in e['items'] if i['q'] > 0]) > 1", {"items": ITEMS[:1]}),
        ("[i for i in e['items'] if i['q'] > 1]", {"items": ITEMS[:1]}),
        ("e['user']['name'] in e['tags']", {"tags": []}),
        ("set(e['tags']) & {'vip'}", {"tags": ["b"]}),
        ("e['s'].count('o') == 1", {"s": "a"}),
    ],
)
def test_a_record_that_its_content_keeps_from_a_line_is_not_blocked(suite_of, test, elsewhere):
    suite = suite_of(f"if {test}:\n    print(e['n'] + 1)")
    assert outcome(suite, record("n", **elsewhere)) != "blocks"
    assert outcome(suite, record("n")) != "passes"


@pytest.mark.parametrize("test", ["acme.ENABLED", "acme.find(e['s'])", "e['s'] in acme.NAMES", "acme.TAG in e['tags']"])
def test_a_lookup_or_a_setting_is_taken_to_hold(suite_of, test):
    assert outcome(suite_of(f"if {test}:\n    print(e['n'] + 1)", "import acme"), record("n")) == "blocks"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for i in e['items']:\n    print(i['q'] + 1)\n    break", "warns"),
        ("for i in e['items']:\n    if i['q'] > 0:\n        break", "warns"),
        ("def f():\n    for i in e['items']:\n        return i['q'] + 1\nf()", "warns"),
        ("def f():\n    for i in e['items']:\n        if i['q'] > 0:\n            return i\nf()", "warns"),
        ("print(next(i for i in e['items'] if i['q'] > 0))", "warns"),
        ("i = next((i for i in e['items'] if i['t'] == 'x'), None)\nif i:\n    print(i['q'] + 1)", "warns"),
        ("def f():\n    for i in e['items']:\n        if i['q'] < 0:\n            return False\nf()", "blocks"),
        ("for i in e['items']:\n    print(i['q'] + 1)\n    for _ in range(3):\n        break", "blocks"),
    ],
)
def test_a_search_may_not_get_to_a_later_item(suite_of, body, expected):
    assert outcome(suite_of(body), record(items=[*ITEMS, {"t": "x", "q": None}])) == expected


@pytest.mark.parametrize(
    ("copy", "expected"),
    [
        ("d = {k.lower(): v for k, v in e.items()}", "warns"),
        ("d = dict((k.lower(), v) for k, v in e.items())", "warns"),
        ("d = {}\nfor k in e:\n    d[k.strip().lower()] = e[k]", "warns"),
        ("d = {k: v for k, v in e.items()}", "blocks"),
    ],
)
def test_changed_keys_may_come_in_another_spelling(suite_of, copy, expected):
    suite = suite_of(f"{copy}\nprint(d['n'] + 1)")
    assert (outcome(suite, record("n", N=1)), outcome(suite, record(n="a"))) == (expected, "blocks")


def test_a_field_whose_checks_warn_is_checked_and_the_suite_is_blind(suite_of):
    suite = suite_of("if acme.is_valid(e):\n    print(e['n'] + 1)", "import acme")
    coverage = summarise(suite)
    assert (coverage.checked, coverage.read, coverage.blocking, coverage.is_blind) == (1, 0, 0, True)
    assert "\n".join(describe_suite("suite.json", suite)).count("acme.is_valid") == 1


@pytest.mark.parametrize(
    "body",
    [
        "if len(e['items']) > 0:\n    print(e['items'][0])",
        "if len(e['items']) > 1:\n    print(e['items'][1])",
        "if len(e['items']) != 0:\n    print(e['items'][-1])",
        "if e['items']:\n    print(e['items'][0])",
        "assert len(e['s'][:3]) <= 3",
    ],
)
def test_a_check_that_cannot_fail_is_left_out(suite_of, body):
    needs = [check.label.partition(" where ")[0] for check in suite_of(body).constraints if check.origin == "code"]
    assert needs
    assert not [need for need in needs if "length" in need]


def test_a_length_that_the_guard_leaves_open_is_checked(suite_of):
    suite = suite_of("if len(e['items']) > 0:\n    print(e['items'][1])")
    assert [outcome(suite, record(items=ITEMS[:count])) for count in range(3)] == ["passes", "blocks", "passes"]


def test_labels_state_their_need_plainly(suite_of):
    body = """p = e.get('payload', e)
if p['op'] not in ('c', 'u', 'd'):
    continue
row = p['before'] if p['op'] == 'd' else p['after']
if p['op'] != 'd':
    print(p['n'] + 1)
if p.get('before'):
    print(p['before']['id'])
print(row['mail'].split('@')[1])"""
    sample = [{"payload": {"op": "c", "n": n, "after": {"mail": "a@b"}}} for n in range(9)]
    labels = [check.label for check in suite_of(body, sample=sample).constraints if check.severity == "error"]
    assert "payload.n is a number where payload.op is one of 'c', 'u'" in labels
    assert any(label.startswith("the number of parts of payload.after.mail >= 2") for label in labels)
    assert not [label for label in labels if "false" in label or " if " in label]
    assert [label.split()[0] for label in labels[:2]] == ["payload", "payload.op"]


def test_a_need_with_two_reasons_is_stated_once(suite_of):
    suite = suite_of("print(e['s'].lower())\nprint(e['s'].upper())")
    [verdict] = Validator([suite]).validate(table_of_records([record(s=1)]))
    why = verdict.violations[0].assumption
    assert why.startswith("s is text, because the task calls .lower() on it, and because the task ")
    assert why.count("s is text") == 1


@pytest.mark.parametrize("guard", ["True", "wanted()"])
@pytest.mark.parametrize(("faulty", "notes"), [([], 0), ([record(n=0)], 1), ([record(n=0)] * 30, 0)])
def test_a_demand_that_a_few_sampled_records_break_is_not_dropped_in_silence(tmp_path, faulty, notes, guard):
    (tmp_path / "task.py").write_text(f"def handle(record):\n    if {guard}:\n        print(1 / record['n'])\n")
    suite = generate_suite(load_task(tmp_path / "task.py"), table_of_records(SAMPLE + faulty))
    assert sum(note.startswith("task.py:3 seems to need that n != 0, but") for note in suite.notes) == notes
    [verdict] = Validator([suite]).validate(table_of_records([record(n=0)]))
    assert verdict.decision == ("pass" if faulty else "reject")
