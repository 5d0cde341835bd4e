from pathlib import Path

import pytest

from prismadv.stream.events import VerdictEvent
from prismadv.suites.verdict import OffendingRow
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.kafka.set_aside import Stub, fetch
from prismadv_services.validator.packing import MAX_VERDICT_BYTES, Packer, verdict_text
from prismadv_services.validator.rulings import Judgement, Ruling
from tests.support.events import verdict

FORMATS = Path(__file__).parents[2] / "fixtures/formats"


def test_a_large_verdict_loses_its_examples_first():
    whole = verdict("b")
    rows = (OffendingRow(row=1, values={"n": "x" * 2**20}),)
    large = whole.model_copy(update={"results": (whole.results[0].model_copy(update={"offending_rows": rows}),)})
    assert verdict_text(large) == verdict_text(whole) == whole.model_dump_json().encode()


def test_a_verdict_with_thousands_of_results_keeps_those_that_blocked():
    whole = verdict("b")
    warning = whole.results[0].model_copy(update={"severity": "warning", "label": "é" * 2000})
    text = verdict_text(whole.model_copy(update={"results": (warning,) * 4999 + whole.results}))
    assert len(text) <= MAX_VERDICT_BYTES
    assert VerdictEvent.model_validate_json(text).results[0] == whole.results[0]


def packed(storage, refusing, **findings):
    batch = SourceBatch("rides", 0, 0, [(b"{}", None, 5, [], offset) for offset in (7, 8)])
    judgement = Judgement(batch, rulings=[Ruling(verdict(batch.id).model_copy(update=findings), {})])
    packer = Packer(
        judgement,
        ValidatorSettings(storage=storage),
        lambda topic, _, records: {r[4]: "refused" for r in records if topic == refusing and r[4] == 8},
    )
    return {parcel.topic: parcel.records for parcel in packer.parcels()}, packer.rulings[0].verdict


def test_a_storage_that_is_out_of_order_stops_nothing(tmp_path):
    (tmp_path / "aside").touch()
    records, event = packed(str(tmp_path), "gated.billing")
    stub = Stub.model_validate_json(records["quarantine.billing"][0][0])
    assert (stub.offset, stub.stored, event.set_aside) == (8, None, 1)


@pytest.mark.parametrize(("refusing", "is_audited"), [("audit.billing", False), (None, True)])
def test_only_a_whole_batch_is_audited(refusing, is_audited):
    records, event = packed(None, refusing, audited=True)
    assert ("audit.billing" in records, event.audited) == (is_audited, is_audited)


def test_format_1_of_a_stub_and_its_copy_opens():
    stub = Stub.model_validate_json((FORMATS / "stub.1.json").read_text())
    (original,) = fetch([stub], str(FORMATS), None, "").values()
    assert original == ((b'{"n":1}', b"k", 1772366400000, [("trace", None)], 4), None, False)
