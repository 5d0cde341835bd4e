"""One step down a record, for everything that walks one."""

from enum import Enum
from typing import Any

from prismadv.predicates.paths import Move, Step
from prismadv.tables.json_values import parse_json, with_long_integers


class Nothing(Enum):
    ABSENT = "absent"
    UNREACHABLE = "unreachable"  # For those who must know that there is not even an object that could have the key.


ABSENT = Nothing.ABSENT


def step_into(value: Any, step: Step) -> Any:
    """What stands there, or ABSENT. For any step but `[*]`, which leads to many values."""
    if isinstance(step, str):
        return value.get(step, ABSENT) if type(value) is dict else ABSENT
    if isinstance(step, int):
        return value[step] if type(value) is list and -len(value) <= step < len(value) else ABSENT
    if step is not Move.PARSE or type(value) is not str:
        return ABSENT
    try:
        encoded = value.encode()
        return with_long_integers(parse_json(encoded), encoded)
    except ValueError:
        return ABSENT
