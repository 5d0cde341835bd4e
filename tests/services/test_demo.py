import os
import re
import signal
import subprocess
import sys

import pytest

from prismadv.stream.kafka import Cluster

DEMO = [sys.executable, "-m", "prismadv", "demo"]


def start(folder, *arguments, **environment):
    return subprocess.Popen(
        [*DEMO, *arguments],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def assert_no_process_is_left(demo):
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)


def assert_the_story_is_told(demo):
    output, errors = demo.communicate()
    assert (demo.returncode, errors) == (0, "")
    rows = [re.split(r"\s{2,}", line.strip()) for line in output.splitlines() if line.startswith("   rides ")]
    assert rows == [
        ["rides 1-20", "delivered", "delivered", "delivered"],
        ["rides 21-40", "HELD BACK", "delivered", "delivered"],
        ["rides 41-60", "delivered", "HELD BACK", "delivered"],
        ["rides 61-80", "delivered", "delivered", "HELD BACK"],
        ["rides 81-100", "delivered", "delivered", "delivered"],
        ["rides 101-120", "delivered", "failed, ValueError: the ledger takes no refunds"],
        ["rides 121-140", "delivered", "failed, ValueError: the ledger takes no refunds"],
        ["rides 141-160", "HELD BACK", "delivered", "delivered"],
    ]
    assert "promoted to error: fare is not negative" in output
    assert re.search(r'billing\.py:\d+: rate = EUROS_PER_UNIT\[ride\["currency"\]\]', output)
    assert output.count("delivered batches: 4 succeeded, 0 failed") == 3
    assert 'ride 27: currency = "GBP"; ride 34: currency = "GBP"' in output
    assert "COALESCE" not in output
    assert "KeyError: 'GBP'" in output
    assert "failure precision 100%" in output
    assert_the_application_is_gated(output)
    assert_no_process_is_left(demo)


def assert_the_application_is_gated(output):
    coverage, unusual, null_price, no_station = output.partition("\n5. ")[2].split("   events ")
    assert re.search(r"workshop +fields: \d+ checked\n", coverage)
    assert re.fullmatch(r"1-20 +delivered +types: painted, reported, returned\s+run: +succeeded\n", unusual)
    assert re.match(r"21-40 +HELD BACK", null_price) and re.match(r"41-60 +HELD BACK", no_station)
    assert "event 28: repair.parts[1].price = null" in null_price
    assert re.search(r"workshop/handlers\.py:\d+: cost \+= .*\s+run: +failed, TypeError", null_price)
    assert "event 53: dock.station is absent" in no_station
    assert re.search(r"workshop/handlers\.py:\d+: station = .*\s+run: +failed, KeyError: 'station'", no_station)


def test_the_demo_needs_neither_java_nor_pandas_and_leaves_nothing(tmp_path):
    (hidden := tmp_path / "hidden").mkdir()
    for package in ("pandas", "pyspark"):
        (hidden / f"{package}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    (workdir := tmp_path / "workdir").mkdir()
    assert_the_story_is_told(start(workdir, PATH="", PYTHONPATH=str(hidden)))
    assert not list(workdir.iterdir())


@pytest.mark.kafka
def test_on_a_real_broker_the_demo_removes_its_topics(broker, tmp_path):
    assert_the_story_is_told(start(tmp_path, "--broker", broker))
    assert not [name for name in Cluster(broker).partition_counts() if name.startswith("demo-")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_demo_stops_its_services(tmp_path, number):
    demo = start(tmp_path)
    assert "PrismaDV" in demo.stdout.readline()
    demo.send_signal(number)
    _, errors = demo.communicate()
    assert (demo.returncode, errors) == (130, "")
    assert_no_process_is_left(demo)


def test_a_service_that_fails_ends_the_demo_with_its_cause(tmp_path):
    demo = start(tmp_path, PRISMADV_KEPT_BATCHES="0")
    _, errors = demo.communicate()
    assert demo.returncode == 2
    assert re.fullmatch(r"prismadv: the optimizer stopped: invalid setting kept_batches.*\n", errors)
    assert_no_process_is_left(demo)
