"""What a worker is given of a batch, and what it says of it."""

from array import array
from collections.abc import Collection, Iterable
from io import BytesIO
from typing import Literal

from prismadv.assessment.history import BatchSummary
from prismadv.documents import Document
from prismadv.suites.verdict import Result


class Finding(Document):
    """One suite's verdict, less the checks that passed."""

    decision: Literal["pass", "reject"]
    rows: int = 0
    checks: int = 0
    results: tuple[Result, ...] = ()
    # The rows, counted from 0, without which a rejected batch passes.
    held: tuple[int, ...] | None = None
    summary: BatchSummary | None = None


def blocking_in(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.status == "violated" and result.severity == "error"]


def packed(texts: Collection[bytes]) -> bytes:
    """Their lengths, and then the texts."""
    return b"".join([array("Q", list(map(len, texts))).tobytes(), *texts])


def unpacked(body: bytes, count: int) -> list[bytes]:
    stream = BytesIO(body)
    return list(map(stream.read, array("Q", stream.read(8 * count))))
