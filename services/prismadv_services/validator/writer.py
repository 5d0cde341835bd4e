"""The transaction: records, verdicts and offsets take effect together or not at all."""

import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import structlog
from confluent_kafka import KafkaException, Producer, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REQUEST_SECONDS, describe
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.validator.packing import Packer
from prismadv_services.validator.rulings import Judgement
from prismadv_services.validator.sending import Sender

log = structlog.get_logger(__name__)

# How long the writer tries again by itself. Then the gate has to look after its consumer group.
_TRYING_SECONDS = 10


class CommitError(BrokerError):
    """A transaction failed at the named step. It may have taken effect or not, but never in part."""

    # It did not, and the writer has learned what to do differently, so the next try need not wait.
    retry_now = False


class Writer:
    def __init__(self, settings: ValidatorSettings, name_suffix: str = "") -> None:
        name = f"{settings.topic_prefix}{settings.group}.{settings.instance or uuid.uuid4().hex}{name_suffix}"
        self._sender = Sender(settings.cluster, name, REQUEST_SECONDS)
        self._settings = settings
        self._background = ThreadPoolExecutor(1)

    @property
    def refusals(self) -> dict[str, str]:
        """The topics that refused the last transaction in a way that setting records aside does not mend, and why."""
        return self._sender.refusals

    def open(self) -> Producer:
        return self._sender.open()

    def commit(
        self, source: str, judgements: Sequence[Judgement], offsets: list[TopicPartition], membership: object
    ) -> Future[None]:
        """Ends in the background: wait for that before the next call. The broker refuses the offsets if `membership`
        no longer owns the source's partitions. Afterwards the rulings tell of the records that were set aside."""
        packers = [Packer(judgement, self._settings, self._sender.obstacles) for judgement in judgements]
        deadline = time.monotonic() + _TRYING_SECONDS

        def end(is_written: bool) -> None:
            while not (is_written and self._add_offsets(offsets, membership, deadline)):
                is_written = self._write(judgements, packers, deadline)
            with self._step("commit the transaction"):
                self._sender.commit(REQUEST_SECONDS)
            for judgement, packer in zip(judgements, packers, strict=True):
                judgement.rulings = packer.rulings
                for verdict in (ruling.verdict for ruling in packer.rulings if ruling.verdict.set_aside):
                    log.warning("records set aside", task=verdict.task, batch=verdict.batch, count=verdict.set_aside)

        return self._background.submit(end, self._write(judgements, packers, deadline))

    def close(self) -> None:
        self._sender.close()

    def _write(self, judgements: Sequence[Judgement], packers: Sequence[Packer], deadline: float) -> bool:
        """False if it is to be tried again."""
        self._sender.prepare(record for judgement in judgements for record in judgement.batch.records)
        # Before the transaction, whose time limit a slow storage would use up.
        parcels = [parcel for packer in packers for parcel in packer.parcels()]
        producer = self.open()
        with self._step("begin the transaction"):
            producer.begin_transaction()
        try:
            self._sender.send(*parcels)
        except Exception as error:
            self._recover("write the records", error, deadline)
            return False
        return True

    def _add_offsets(self, offsets: list[TopicPartition], membership: object, deadline: float) -> bool:
        try:
            self._sender.flush()
            self._sender.add_offsets(offsets, membership)
        except Exception as error:
            self._recover("add the offsets", error, deadline)
            return False
        return True

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.close()
            raise _failure(name, error) from error

    def _recover(self, name: str, error: Exception, deadline: float) -> None:
        """Returns if the writer can try again by itself. Nothing has taken effect yet."""
        is_wiser = self._sender.recover(error)
        if not is_wiser or time.monotonic() > deadline:
            failure = _failure(name, error)
            failure.retry_now = is_wiser
            raise failure from error


def _failure(step: str, error: Exception) -> CommitError:
    return CommitError(f"cannot {step}: {describe(error) if isinstance(error, KafkaException) else repr(error)}")
