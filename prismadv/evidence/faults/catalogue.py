"""The operators that a user can name, by family."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from prismadv.evidence.faults import rewrites
from prismadv.evidence.faults.probe_faults import FAULTS
from prismadv.evidence.faults.rewrites import Rewrite

_ANY = ("number", "text", "boolean", "date", "list", "unknown")
_PLAIN = ("number", "text", "boolean", "date")
_CODES = ("number", "text", "boolean")
_KEYS = ("number", "text")
_NUMBER = ("number",)
_TEXT = ("text",)


@dataclass(frozen=True)
class Operator:
    family: Literal["structure", "integrity", "numbers", "text", "format", "tree"]
    summary: str
    kinds: tuple[str, ...] = _ANY
    rewrite: Rewrite | None = None  # Those without one work on more than a column's cells.
    needs: str = "a value that it would change"
    columns: Literal[0, 1, 2] = 1  # 1 stands for one or more, each on its own.
    options: Mapping[str, float | type[float] | type[str]] = field(default_factory=dict)  # A default, or a type.
    ignores_share: bool = False


def _of_tree(fault: str, summary: str, needs: str = Operator.needs, **options: type[float]) -> Operator:
    return Operator("tree", summary, _ANY, partial(rewrites.reshape, fault=fault), needs, options=options)


OPERATORS = {
    "drop_column": Operator("structure", "Removes the column.", ignores_share=True),
    "add_column": Operator("structure", "Adds a column.", columns=0, options={"name": str}, ignores_share=True),
    "repeat_rows": Operator("structure", "Repeats rows, each after itself.", columns=0),
    "drop_rows": Operator("structure", "Removes rows.", columns=0),
    "nulls": Operator("integrity", "Empties cells.", _ANY, FAULTS["null"]),
    "duplicate_keys": Operator(
        "integrity", "Gives rows another row's key.", _KEYS, rewrites.duplicate_keys, "a unique key in every row"
    ),
    "foreign_keys": Operator(
        "integrity", "Writes keys that the column lacks.", _KEYS, rewrites.foreign_keys, "text or whole numbers"
    ),
    "dependency": Operator(
        "integrity",
        "Changes the second column where the first determines it.",
        _PLAIN,
        needs="repeated values in the first column and several in the second",
        columns=2,
    ),
    "relation": Operator(
        "integrity",
        "Swaps two columns' values, such as start and end.",
        _PLAIN,
        needs="a row in which they differ",
        columns=2,
    ),
    "scale": Operator(
        "numbers", "Multiplies, as by a change of unit.", _NUMBER, rewrites.scale, options={"factor": 100}
    ),
    "noise": Operator("numbers", "Adds Gaussian noise.", _NUMBER, rewrites.noise, options={"deviations": 1}),
    "outliers": Operator("numbers", "Writes a huge number.", _NUMBER, FAULTS["huge"], "numbers below 10^16"),
    "range": Operator(
        "numbers", "Writes numbers just outside the range.", _NUMBER, rewrites.out_of_range, options={"value": float}
    ),
    "shift": Operator("numbers", "Adds one offset.", _NUMBER, rewrites.shift, options={"deviations": 3}),
    "negatives": Operator("numbers", "Writes a negative number.", _NUMBER, FAULTS["negative"], "numbers below 10^17"),
    "zeros": Operator("numbers", "Writes zero.", _NUMBER, FAULTS["zero"], "a column without zeros"),
    "fractions": Operator(
        "numbers", "Writes halves among whole numbers.", _NUMBER, FAULTS["fraction"], "whole numbers"
    ),
    "typos": Operator("text", "Swaps or doubles a character.", _TEXT, rewrites.typos),
    "truncation": Operator("text", "Cuts text short, by half.", _TEXT, rewrites.truncation, options={"length": float}),
    "case": Operator("text", "Changes the case.", _TEXT, FAULTS["case"], "letters"),
    "padding": Operator("text", "Puts spaces around text.", _TEXT, FAULTS["padding"]),
    "unseen_category": Operator(
        "text",
        "Writes a new category.",
        _KEYS,
        rewrites.unseen_category,
        "a few categories with room for another, or the option value",
        options={"value": str},
    ),
    "lost_category": Operator(
        "text",
        "Merges the rarest category into the most frequent.",
        _CODES,
        rewrites.lost_category,
        options={"value": str},
        ignores_share=True,
    ),
    "skew": Operator("text", "Writes the rarest category.", _CODES, rewrites.skew, options={"value": str}),
    "constant": Operator(
        "text", "Writes the most frequent value everywhere.", _CODES, FAULTS["constant"], ignores_share=True
    ),
    "type": Operator("format", "Writes text among numbers or booleans.", ("number", "boolean"), FAULTS["text"]),
    "date_format": Operator(
        "format", "Turns 2024-03-31 into 31/03/2024, or back.", ("text", "date"), rewrites.date_format, "dates"
    ),
    "invalid_date": Operator("format", "Writes a day that does not exist.", _TEXT, FAULTS["date"], "dates"),
    "pattern": Operator("format", "Removes punctuation, or inserts some.", _TEXT, rewrites.pattern),
    "time_order": Operator(
        "format",
        "Makes pairs of rows trade their times.",
        ("text", "date", "number"),
        rewrites.time_order,
        "different dates, or ascending numbers",
    ),
    "absent_key": _of_tree("absent_key", "Removes the key from some records."),
    "as_text": _of_tree("as_text", 'Turns 12 into "12", and an object or list into a word.'),
    "as_number": _of_tree("as_number", 'Turns "12" into 12, and anything else into a number.'),
    "as_boolean": _of_tree("as_boolean", "Writes true in place of another kind."),
    "as_list": _of_tree("as_list", "Wraps the value in a list."),
    "as_object": _of_tree("as_object", "Wraps the value in an object."),
    "empty_list": _of_tree("empty_list", "Removes all items of a list.", "lists with items"),
    "shorter_list": _of_tree(
        "shorter_list", "Removes the last item of a list.", "lists with more items than are kept", length=float
    ),
}
