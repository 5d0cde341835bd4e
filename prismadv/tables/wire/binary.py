"""Bytes and zigzag numbers, as Avro writes them, and Confluent before a Protobuf message."""


class Cursor:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise EOFError
        return self._data[start : self._at]

    def rest(self) -> bytes:
        return self._data[self._at :]

    def long(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            if self._at == len(self._data):
                raise EOFError
            byte = self._data[self._at]
            self._at += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                number &= 2**64 - 1
                return (number >> 1) ^ -(number & 1)
        raise ValueError("a number of more than ten bytes")

    def size(self) -> int:
        if (size := self.long()) < 0:
            raise ValueError("a negative size or index")
        return size
