"""Columns that the code chooses by type or by pattern, and lists of column names."""

import re

from prismadv.evidence.code.operations.arguments import as_tuple, name_of_type, one_or_many
from prismadv.evidence.code.operations.registry import FRAME_METHODS, FUNCTIONS, LIST_METHODS, Call
from prismadv.evidence.code.symbolic.terms import Kind
from prismadv.evidence.code.values import Frame, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import constant, plain

_TYPE_NAMES: dict[Kind, str] = {
    "number": "number|u?int|float|double",
    "text": "object|str|categor|o$",
    "boolean": "bool",
    "date": "date",
}
# With at most one repetition, a task's pattern cannot keep the search busy.
_REPETITION = re.compile(r"[*+{?]")
_MAX_PATTERN = 200


def of_types(frame: Frame, include: Value | None, exclude: Value | None) -> list[str]:
    wanted, unwanted = _kinds(include), _kinds(exclude)
    included = (name for name, term in frame.columns.items() if include is None or term.kind in wanted)
    return [name for name in included if frame.columns[name].kind not in unwanted]


def matching(names: list[str], pattern: str) -> list[str]:
    """No name matches a pattern that is too involved to run."""
    branches = pattern.split("|") if pattern.count("(") == 0 else [pattern]
    involved = any(len(_REPETITION.findall(branch)) > 1 for branch in branches) or re.search(r"\)[*+{]", pattern)
    if involved or len(pattern) > _MAX_PATTERN or pattern.count("(") > 2:
        return []
    return [name for name in names if re.search(pattern, name)]


def selected(frame: Frame, selector: Instance) -> list[str]:
    """What scikit-learn's `make_column_selector` picks."""
    settings = selector.attributes
    names = of_types(frame, settings.get("dtype_include"), settings.get("dtype_exclude"))
    return matching(names, plain(settings.get("pattern")) or "")


FUNCTIONS["model.make_column_selector"] = lambda call: Instance(call.by_parameter(["pattern"]), type_name="Selector")
LIST_METHODS["map"] = lambda call: FUNCTIONS["map"](call.on(None, args=[*call.args[:1], call.receiver]))


@FRAME_METHODS.named("select_dtypes")
def _select_types(call: Call[Frame]) -> Value:
    frame = call.receiver
    names = of_types(frame, call.arg(0, "include"), call.arg(1, "exclude"))
    return frame.copy(columns={name: frame.columns[name] for name in names})


@LIST_METHODS.named("strip lstrip rstrip lower upper title replace startswith endswith")
def _on_each_name(call: Call[Items]) -> Value:
    """As in `df.columns.str.lower()`."""
    if call.option(None, "regex"):
        return call.unknown()
    return Items([call.invoke(Method(name, call.name), call.args) for name in call.receiver.fixed])


@LIST_METHODS.named("drop intersection")
def _narrow(call: Call[Items]) -> Value:
    own, given = plain(call.receiver), call.option(0, "labels", default=...)
    if not isinstance(own, tuple) or given is ...:
        return call.unknown()
    return constant([name for name in own if (name in as_tuple(given)) == (call.name == "intersection")])


def _kinds(types: Value | None) -> set[Kind]:
    names = [name_of_type(item).lower() for item in (one_or_many(types) if types else ())]
    return {kind for kind, spelling in _TYPE_NAMES.items() for name in names if re.match(spelling, name)}
