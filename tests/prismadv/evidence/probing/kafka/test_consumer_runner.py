import os
import signal
import subprocess
import sys
import time

import pytest

from prismadv.errors import TaskError
from prismadv.evidence.probing.kafka.process import environment
from prismadv.evidence.probing.kafka.runner import ConsumerRunner
from prismadv.evidence.task import load_task
from prismadv.suites.coverage import summarise
from tests.support.probed import PLACES, probed_suite, write_consumer, write_sample

RECORDS = [{"id": f"id-{1000 + row}", "do": "work"} for row in range(20)]
MOODY = """\
def handle(row):
    match row["do"]:
        case "exit": sys.exit(3)
        case "hang": time.sleep(600)
        case "raise": raise KeyError("lost")
        case "letter": producer.produce("orders.DLT", b"{}", headers={"error-message": b"no such thing"})
        case "skip": return None
        case "drop": return logging.warning("no use for this")
    return {"value": float("nan") if row["do"] == "nan" else 1, "spare": None, "echo": print(row["do"]) or 1}
"""


def runner_of(folder, command):
    return ConsumerRunner(command, folder, load_task(folder, probed=True), RECORDS)


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with runner_of(*write_consumer(tmp_path_factory.mktemp("moody"), MOODY)) as runner:
        yield runner


@pytest.mark.parametrize(
    ("do", "sign", "detail"),
    [
        ("payment failed", None, ""),
        ("exit", "exit", "exit status 3"),
        ("hang", "stall", "it made no progress"),
        ("raise", "error", "KeyError: 'lost'"),
        ("letter", "dead_letter", "no such thing"),
        ("skip", "missing", "it wrote no output for the record, and logged no error"),
        ("drop", "dropped", "WARNING:root:no use for this"),
        ("nan", "gap", "value is NaN in its output"),
    ],
)
def test_each_sign_of_harm_is_seen_in_a_batch_and_leaves_the_next_alone(runner, do, sign, detail):
    outcome = runner.run([*RECORDS[:3], {"id": "new", "do": do}])
    assert outcome.sign == sign and detail in outcome.detail
    assert not runner.run(RECORDS).is_harmful


OWN_PRODUCER = """\
letters = Producer({"bootstrap.servers": sys.argv[1], "linger.ms": 40})
def handle(row):
    if row["do"] == "letter":
        letters.produce("orders.DLT", b"{}")
    return 1
"""


def test_a_dead_letter_that_the_last_output_overtakes_belongs_to_its_own_batch(tmp_path):
    with runner_of(*write_consumer(tmp_path, OWN_PRODUCER)) as runner:
        assert runner.run([*RECORDS[:3], {"id": "new", "do": "letter"}]).sign == "dead_letter"
        assert runner.run(RECORDS).sign is None


def test_the_clean_sample_and_a_batch_go_to_one_process(tmp_path):
    handler = f"open({str(tmp_path / 'lock')!r}, 'x')\ndef handle(row):\n    return 1"
    with runner_of(*write_consumer(tmp_path, handler)) as runner:
        assert runner.run(RECORDS).sign is None


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_outputs_are_read(tmp_path, codec):
    handler = "def handle(row):\n    return 'x' * 999"
    with runner_of(*write_consumer(tmp_path, handler, writing={"compression.type": codec})) as runner:
        assert [len(output.value) for output in runner.run(RECORDS[:2]).outputs] == [1001, 1001]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def eventually(test):
    deadline = time.monotonic() + 60
    while not test() and time.monotonic() < deadline:
        time.sleep(0.05)
    return test()


def pids(folder):
    return (folder / "pids").read_text().split() if (folder / "pids").exists() else []


def wrapped(folder, command):
    """A shell whose grandchild runs the command, and notes its id."""
    (folder / "inner.sh").write_text(f'echo $$ >> {folder}/pids\nexec "$@"\n')
    (folder / "outer.sh").write_text(f'( sh {folder}/inner.sh "$@"; true ); true\n')
    return f"sh {folder}/outer.sh {command}"


@pytest.mark.parametrize(
    ("consumer", "seconds", "message"),
    [
        ({"handler": "time.sleep(600)"}, 2, "never started: it did not connect to {broker} in 2 s"),
        ({"handler": "import nowhere"}, 60, "never started: it ended with exit status 0 before it read {topic}: Modu"),
        ({"handler": "", "step": "pass", "commit": "pass"}, 5, "never commits"),
        ({"handler": "", "step": "1 / 0"}, 60, "fails on the unchanged sample at main.py:11: ZeroDivisionError"),
    ],
    ids=["silent", "broken", "never commits", "fails"],
)
def test_a_consumer_that_cannot_be_probed_is_named_and_ended(tmp_path, consumer, seconds, message):
    folder, command = write_consumer(tmp_path, **consumer)
    suite, report = probed_suite(folder, wrapped(tmp_path, command), write_sample(tmp_path, RECORDS), seconds)
    assert message in report.failure and any(message in note for note in suite.notes)
    assert "could not be probed" in summarise(suite).warning
    assert pids(tmp_path) and eventually(lambda: not any(map(is_alive, pids(tmp_path))))


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupt_leaves_no_process(tmp_path, interrupt):
    folder, command = write_consumer(tmp_path, "def handle(row):\n    time.sleep(600 * (row.get('do') != 'work'))")
    arguments = ["generate", folder, "--sample", write_sample(tmp_path, RECORDS), "-o", tmp_path / "suite.json"]
    with subprocess.Popen([sys.executable, "-m", "prismadv", *arguments, "--run", wrapped(tmp_path, command)]) as child:
        try:
            assert eventually(lambda: len(pids(tmp_path)) > 1)
        finally:
            os.kill(child.pid, interrupt)
    assert child.returncode != 0 and not (tmp_path / "suite.json").exists()
    assert eventually(lambda: not any(map(is_alive, pids(tmp_path))))


def test_the_environment_cannot_lead_to_the_users_cluster():
    inherited = {"PRISMADV_BROKER": "a:1", "KAFKA_SASL_PASSWORD": "p", "KAFKA_GROUP_ID": "g", "HOME": "/h"}
    inherited |= dict.fromkeys(["KAFKA_BROKERS", "SPRING_KAFKA_BOOTSTRAP_SERVERS", "KAFKA"], "real.example:9092")
    given = environment(inherited | {"SCHEMA_REGISTRY_URL": "https://real.example"}, {"broker": "ours"})
    assert "real.example" not in str(given) and given.keys().isdisjoint({"PRISMADV_BROKER", "KAFKA_SASL_PASSWORD"})
    assert (given["KAFKA_BROKERS"], given["KAFKA_GROUP_ID"], given["HOME"]) == ("ours", "g", "/h")


@pytest.mark.parametrize(
    ("rest", "message"),
    [("{topic}", "needs both"), (f"{PLACES} {{batch}}", "gets no files"), (f"{PLACES} {{registry}}", "--schema")],
)
def test_a_command_that_cannot_work_is_refused(tmp_path, rest, message):
    folder, _ = write_consumer(tmp_path, "")
    with pytest.raises(TaskError, match=message):
        runner_of(folder, f"true {rest}")


def test_an_address_is_also_replaced_under_a_bare_name_and_among_options():
    inherited = {"BOOTSTRAP": "real:9092", "JAVA_TOOL_OPTIONS": "-Dspring.kafka.bootstrap-servers=real:9092 -Xmx1g"}
    given = environment(inherited, {"broker": "ours"})
    assert given["BOOTSTRAP"] == "ours" and given["JAVA_TOOL_OPTIONS"].endswith("bootstrap-servers=ours -Xmx1g")
