"""What one stage of a task writes to a file, and a later one reads back."""

import re

from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.values import External, Frame, Value, unknown
from prismadv.evidence.code.values.state import State

_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w*$")
_MODE = re.compile(r"[rwxbt+]{1,3}|utf-?8|\.?", re.I)
_PICKLERS = "pickle joblib dill cloudpickle"


def _file(state: State, path: Value | None) -> frozenset[str] | None:
    """A file is known by the parts of its path that the code spells out, which must include its name."""
    parts = {part for text in (state.texts_in(path) if path else ()) for part in text.split("/")}
    return frozenset(p for p in parts if not _MODE.fullmatch(p)) if any(map(_FILE_NAME.search, parts)) else None


def keep(state: State, path: Value | None, value: Value | None) -> None:
    """None stands for content that is not known."""
    if (file := _file(state, path)) is not None:
        state.stored[file] = value.copy() if isinstance(value, Frame) else value


def kept(state: State, path: Value | None) -> Value | None:
    file = _file(state, path) if state.stored else None
    value = None if file is None else state.stored.get(file)
    return value.copy(born=state.when) if isinstance(value, Frame) else value


@FUNCTIONS.named("dump", of=_PICKLERS)
def _dump(call: Call[None]) -> Value:
    value = call.value(0, "obj", "value")
    keep(call.state, call.arg(1, "file", "filename"), value)
    call.state.hand_on(value)
    if getattr(value, "type_name", "") == "Estimator":
        call.state.stored_estimators[value] = call.state.line
    else:
        call.state.lose("it is pickled, perhaps for another script", value)
    return unknown()


@FUNCTIONS.named("load", of=_PICKLERS)
@FUNCTIONS.named("pandas.read_pickle")
def _load(call: Call[None]) -> Value:
    loaded = kept(call.state, call.arg(0, "file", "filename"))
    return loaded or call.state.lose("it is unpickled", External(call.name), *call.args)
