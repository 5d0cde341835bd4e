import base64
import gzip
import random

import pytest
from pydantic import ValidationError

from prismadv.errors import InputError
from prismadv.stream.events import Sample
from prismadv.suites.suite import InputOptions
from prismadv_services.storage.location import (
    MAX_INLINE_BYTES,
    MAX_SAMPLE_BYTES,
    StorageError,
    pack_sample,
    unpack_sample,
)


@pytest.fixture
def large(tmp_path):
    file = tmp_path / "large.parquet"
    file.write_bytes(random.Random(0).randbytes(2 * MAX_INLINE_BYTES))
    return file


def test_a_small_sample_travels_inline_with_its_bytes_and_ending(tmp_path):
    file = tmp_path / "März 2024.CSV"
    file.write_bytes(b"a;b\r\n\xe4;1\r\n")
    sample = pack_sample(file, InputOptions(), "team", None)
    assert sample.file.endswith(".CSV")
    assert unpack_sample(sample, "team", None) == file.read_bytes()


def test_a_large_sample_is_stored_for_its_owner_alone(large, tmp_path):
    storage = (tmp_path / "storage").as_uri()
    sample = pack_sample(large, InputOptions(), "team", storage)
    assert sample.content is None
    assert unpack_sample(sample, "team", storage) == large.read_bytes()
    with pytest.raises(StorageError, match="cannot read the sample"):
        unpack_sample(sample, "other", storage)
    with pytest.raises(StorageError, match="the generator has no PRISMADV_STORAGE"):
        unpack_sample(sample, "team", None)


def test_a_large_sample_needs_storage(large):
    with pytest.raises(StorageError, match="use fewer rows, or set PRISMADV_STORAGE"):
        pack_sample(large, InputOptions(), "team", None)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (lambda: gzip.compress(bytes(MAX_SAMPLE_BYTES + 1), 1), "larger than the limit"),
        (lambda: gzip.compress(b"other"), "checksum"),
        (lambda: gzip.compress(b"cut short")[:-9], "not gzip"),
        (lambda: b"plain", "not gzip"),
    ],
)
def test_bad_content_is_refused(content, problem):
    sample = Sample(file="s.csv", sha256="0" * 64, content=base64.b64encode(content()).decode())
    with pytest.raises(InputError, match=problem):
        unpack_sample(sample, "team", None)


@pytest.mark.parametrize("fields", [{"file": "../s.csv"}, {"file": ".."}, {"sha256": "../" + "0" * 61}])
def test_a_sample_cannot_name_a_path(fields):
    with pytest.raises(ValidationError):
        Sample(**{"file": "s.csv", "sha256": "0" * 64} | fields)
