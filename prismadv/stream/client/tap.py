"""Reads one partition from a chosen offset, and pauses it while its buffer is full."""

from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition


class Tap:
    """Messages count only while it is open. It seeks whenever it opens, so nothing rests on the client's position."""

    def __init__(self, client: Consumer, topic: str, partition: int) -> None:
        self.topic, self.partition = topic, partition
        # Every record below this offset has been read. Transaction markers and compaction leave offsets without one.
        self.next = 0
        self.is_open = False
        self._client = client
        self._is_paused = False

    def move(self, offset: int) -> None:
        self.next, self.is_open = offset, False

    def regulate(self, is_wanted: bool) -> None:
        if self.is_open if is_wanted else self._is_paused:
            return
        at = TopicPartition(self.topic, self.partition, self.next)
        self.is_open = self._is_paused = False
        # The client refuses to seek in a partition that it has not begun to fetch. The next call tries again.
        with suppress(KafkaException):
            if is_wanted:
                self._client.resume([at])
                self._client.seek(at)
            else:
                self._client.pause([at])
            self.is_open, self._is_paused = is_wanted, not is_wanted
