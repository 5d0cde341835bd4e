import polars as pl
import pytest
from confluent_kafka import Message

from prismadv import BatchReference, PrismaDVError
from prismadv.stream.client import Batch


def batch_of(value, headers, endings=None, locations=()):
    message = Message(topic="gated.task", value=value, headers=list(headers.items()))
    return Batch("b", [message], lambda ending, _: endings.append(ending), (), locations=locations)


def referring_to(file, lake, endings=None):
    value = BatchReference.to(str(file)).model_dump_json().encode()
    return batch_of(value, {"prismadv.reference": b"1"}, endings, [str(lake)] if lake else [])


@pytest.fixture
def lake(tmp_path):
    for name in ("lake", "lake2"):
        (tmp_path / name).mkdir()
        pl.DataFrame({"n": [1, 2]}).write_parquet(tmp_path / name / "a.parquet")
    (tmp_path / "lake/link.parquet").symlink_to(tmp_path / "lake2/a.parquet")
    return tmp_path / "lake"


def test_marks():
    plain = batch_of(b"{}", {})
    assert (plain.unvalidated, plain.released, plain.reference) == (None, False, None)
    stamp = {"prismadv.batch": b"b", "prismadv.place": b"1 0 0 1"}
    assert batch_of(b"{}", {"prismadv.unvalidated": b"no suite", **stamp}).unvalidated == "no suite"
    assert batch_of(b"{}", {"prismadv.released": b"", **stamp}).released
    assert not batch_of(b"{}", {"prismadv.released": b"its own", "prismadv.own-end": b"", **stamp}).released


def test_a_reference_is_read_and_verified(lake):
    endings = []
    batch = referring_to(lake / "a.parquet", lake, endings)
    assert batch.records == [{"n": 1}, {"n": 2}] == batch.to_pandas().to_dict("records")
    pl.DataFrame({"n": [3]}).write_parquet(lake / "a.parquet")
    with pytest.raises(PrismaDVError, match="checksum"), batch:
        batch.to_polars()
    assert endings == ["failed"]


def test_what_the_consumer_may_not_or_cannot_read_comes_again(lake):
    endings = []
    outside = [lake.parent / "lake2/a.parquet", lake / "../lake2/a.parquet", lake / "link.parquet"]
    batches = [
        *(referring_to(file, lake, endings) for file in outside),
        referring_to(lake / "a.parquet", None, endings),
    ]
    batches += [referring_to(lake / "a.parquet", lake, endings), batch_of(b"\0\0\0\0\1\2", {}, endings)]
    (lake / "a.parquet").unlink()
    for batch, problem in zip(batches, ["outside"] * 4 + ["cannot read", "schema_registry"], strict=True):
        with pytest.raises(PrismaDVError, match=problem), batch:
            batch.to_polars()
    assert endings == ["infrastructure_failure"] * 6
