"""Deequ's two estimates, worked out without Deequ, so that both engines err alike."""

import math
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import polars as pl
from xxhash import xxh64_intdigest

_RANK_ERROR = 0.01

_SEED = 42
_INDEX_BITS = 9
_REST_BITS = 64 - _INDEX_BITS
_REGISTERS = 1 << _INDEX_BITS
_SCALE = 0.7213 / (1 + 1.079 / _REGISTERS) * _REGISTERS**2
_LINEAR_COUNTING_LIMIT = 400
_LAYOUTS: dict[type, str] = {pl.Int64: "<q", pl.Datetime: "<q", pl.Date: "<i", pl.Boolean: "<i", pl.Float64: "<d"}


@lru_cache(maxsize=4096)
def quantile_rank(count: int, quantile: float) -> int:
    """The rank, from 1, of the value that Spark's Greenwald-Khanna summary answers with.

    Spark sorts up to 50,000 values of a partition before it summarises them, so the rank depends on their count alone.
    """
    if quantile <= _RANK_ERROR:
        return 1
    if quantile >= 1 - _RANK_ERROR:
        return count
    kept = sorted(_summary(count))
    allowed = max(width + doubt for _, width, doubt in kept) // 2
    wanted = math.ceil(quantile * count)
    return next((rank for rank, _, doubt in kept if rank + doubt - allowed <= wanted <= rank + allowed), count)


def _summary(count: int) -> Iterator[tuple[int, int, int]]:
    """From the top, each rank that is kept, how many ranks it stands for, and the doubt that it was inserted with."""
    rank = count
    while rank > 1:
        doubt = 0 if rank == count else math.floor(2 * _RANK_ERROR * rank)
        width = min(max(math.ceil(2 * _RANK_ERROR * count) - doubt - 1, 1), rank - 1)
        yield rank, width, doubt
        rank -= width
    yield 1, 1, 0


def estimate_distinct(values: pl.Series) -> int:
    """HyperLogLog++ over Spark's hashes of the present values."""
    dtype = values.dtype
    layout = _LAYOUTS.get(type(dtype.inner if isinstance(dtype, pl.List) else dtype), "")
    registers = [0] * _REGISTERS
    for value in values.drop_nulls().unique().to_physical().to_list():
        index, rest = divmod(_hash(value, layout, _SEED), 2**_REST_BITS)
        registers[index] = max(registers[index], _REST_BITS + 1 - rest.bit_length())
    empty = registers.count(0)
    if empty and (linear := _REGISTERS * math.log(_REGISTERS / empty)) <= _LINEAR_COUNTING_LIMIT:
        return round(linear)
    raw = _SCALE / sum(2.0**-register for register in registers)
    return round(raw if raw >= 5 * _REGISTERS else _unbiased(raw))


def _hash(value: Any, layout: str, seed: int) -> int:
    if isinstance(value, list):
        for item in value:
            seed = seed if item is None else _hash(item, layout, seed)
        return seed
    # Adding 0 turns -0.0 into 0.0.
    return xxh64_intdigest(struct.pack(layout, value + 0) if layout else value.encode(), seed)


def _unbiased(raw: float) -> float:
    """The count whose expected raw estimate this is. Deequ looks the bias up in a table of simulations instead."""
    low, high = 0.0, 6.0 * _REGISTERS
    while high - low > 0.01:
        middle = (low + high) / 2
        at_most = [0.0, *(math.exp(-middle / _REGISTERS / 2**height) for height in range(_REST_BITS))]
        mean = sum((at_most[height + 1] - at_most[height]) / 2**height for height in range(_REST_BITS))
        low, high = (middle, high) if _SCALE / (_REGISTERS * mean) < raw else (low, middle)
    return low
