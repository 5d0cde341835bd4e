"""Files in the shared storage location. A sample goes there only if it is too large for its registration."""

import base64
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import fsspec
from pydantic import Field

from prismadv.errors import InputError, PrismaDVError
from prismadv.stream.events import Sample
from prismadv.suites.suite import InputOptions
from prismadv_services.settings import ServiceSettings

MAX_SAMPLE_BYTES = 64 * 2**20
# After compression. In base64 this still fits Kafka's default record size.
MAX_INLINE_BYTES = 512 * 2**10


class StorageError(PrismaDVError):
    """The shared storage location is not set, or cannot be used."""


class StorageSettings(ServiceSettings):
    storage: str | None = Field(None, min_length=1, repr=False, description="A shared folder or fsspec URL.")


def pack_sample(file: Path, options: InputOptions, owner: str, storage: str | None, name: str | None = None) -> Sample:
    check_sample_size(file)
    content = file.read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", name or file.name)[-100:].lstrip(".-") or "sample"
    packed = gzip.compress(content, compresslevel=6, mtime=0)
    if len(packed) <= MAX_INLINE_BYTES:
        return Sample(file=name, sha256=digest, content=base64.b64encode(packed).decode(), input=options)
    if storage is None:
        raise StorageError(
            f"{file} is over {MAX_INLINE_BYTES // 2**10} KiB when compressed: use fewer rows, "
            "or set PRISMADV_STORAGE to the location that the generator has"
        )
    url = url_of(storage, sample_name(owner, digest))
    with storage_errors("cannot store the sample"), fsspec.open(url, "wb") as stored:
        stored.write(content)
    return Sample(file=name, sha256=digest, input=options)


def unpack_sample(sample: Sample, owner: str, storage: str | None) -> bytes:
    if sample.content is not None:
        try:
            with gzip.open(io.BytesIO(base64.b64decode(sample.content, validate=True))) as inline:
                content = inline.read(MAX_SAMPLE_BYTES + 1)
        except (ValueError, OSError, EOFError, zlib.error) as error:
            raise InputError("the sample's content is not gzip in base64") from error
    elif storage is None:
        raise StorageError("the sample is in shared storage, but the generator has no PRISMADV_STORAGE")
    else:
        url = url_of(storage, sample_name(owner, sample.sha256))
        with storage_errors("cannot read the sample"), fsspec.open(url) as stored:
            content = stored.read(MAX_SAMPLE_BYTES + 1)
    if len(content) > MAX_SAMPLE_BYTES:
        raise _too_large(sample.file)
    if hashlib.sha256(content).hexdigest() != sample.sha256:
        raise InputError("the sample does not match its checksum")
    return content


def check_sample_size(file: Path) -> None:
    if file.is_file() and file.stat().st_size > MAX_SAMPLE_BYTES:
        raise _too_large(str(file))


def _too_large(name: str) -> InputError:
    return InputError(f"{name} is larger than the limit of {MAX_SAMPLE_BYTES // 2**20} MiB for a sample")


def sample_name(owner: str, digest: str) -> str:
    # An event supplies only the digest, so it cannot point outside its owner's folder.
    return f"samples/{owner}/{digest}"


def url_of(storage: str, name: str) -> str:
    return f"{storage.rstrip('/')}/{name}"


def read_stored(storage: str, name: str, what: str | None = None, limit: int = -1) -> bytes | None:
    """None if there is no such file. `what` stands for its name in an error."""
    url = url_of(storage, name)
    with storage_errors(f"cannot read {what or name}"), suppress(FileNotFoundError), fsspec.open(url) as file:
        return bytes(file.read(limit))
    return None


def write_stored(storage: str, name: str, content: bytes) -> None:
    """Renamed into place, so that a crash leaves the earlier file whole."""
    with storage_errors(f"cannot write {name}"):
        files, path = fsspec.url_to_fs(url_of(storage, name))
        partial = f"{path}.{uuid4().hex[:8]}.partial"
        files.makedirs(path.rpartition("/")[0], exist_ok=True)
        try:
            files.pipe_file(partial, content)
            files.mv(partial, path)
        finally:
            if files.exists(partial):
                files.rm_file(partial)


def delete_stored(storage: str, name: str) -> bool:
    """False if there was no such file."""
    with storage_errors(f"cannot delete {name}"), suppress(FileNotFoundError):
        files, path = fsspec.url_to_fs(url_of(storage, name))
        if files.exists(path):
            files.rm_file(path)
            return True
    return False


@contextmanager
def storage_errors(problem: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{problem} in PRISMADV_STORAGE: {error.strerror or type(error).__name__}") from error
    except (ImportError, ValueError) as error:
        raise StorageError(f"{problem} in PRISMADV_STORAGE: {error}") from error
