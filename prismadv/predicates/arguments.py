"""Checks a call's arguments when the suite loads, so that a bad pattern never waits for a batch."""

from prismadv.predicates import vocabulary
from prismadv.predicates.date_patterns import read_date_pattern
from prismadv.predicates.errors import PredicateError
from prismadv.predicates.java_regex import like_to_regex, read_replacement, translate_regex
from prismadv.predicates.json_text import read_json_path
from prismadv.predicates.tree import Call, Literal

MAX_REPEAT = 100


def check_call(call: Call) -> Call:
    name, args = call.name, call.args
    least, most = vocabulary.FUNCTIONS.get(name, (0, len(args)))
    if not least <= len(args) <= most:
        raise PredicateError(f"{name} does not take {len(args)} argument{'s' * (len(args) != 1)}")
    for position in vocabulary.LITERAL_ARGUMENTS.get(name, ()):
        for arg in args[position : position + 1]:
            if not isinstance(arg, Literal) or arg.value is None:
                raise PredicateError(f"argument {position + 1} of {name} must be a literal other than NULL")
    _check_literals(name, [arg.value if isinstance(arg, Literal) else None for arg in args])
    return call


def _check_literals(name: str, values: list[object]) -> None:
    match name, values:
        case ("like" | "ilike", [_, pattern]) if pattern is not None:
            like_to_regex(str(pattern))
        case "rlike" | "regexp_count" | "regexp_substr" | "regexp_instr" | "split", [_, pattern, *_]:
            translate_regex(str(pattern))
        case "regexp_extract" | "regexp_extract_all", [_, pattern, *rest]:
            group = rest[0] if rest else 1
            if not isinstance(group, int) or not 0 <= group <= translate_regex(str(pattern)).compiled.groups:
                raise PredicateError(f"the pattern of {name} has no group {group}")
        case "regexp_replace", [_, pattern, replacement]:
            read_replacement(str(replacement), translate_regex(str(pattern)))
        case "to_date" | "to_timestamp" | "try_to_timestamp" | "unix_timestamp" | "date_format", [_, pattern]:
            if read_date_pattern(str(pattern)).has_weekday and name != "date_format":
                raise PredicateError("the pattern letter E can write a date but not read one")
        case "from_unixtime", [_, pattern]:
            read_date_pattern(str(pattern))
        case ("from_json", [_, schema]) if str(schema).lower().replace(" ", "") != "array<string>":
            raise PredicateError("from_json takes only the schema 'array<string>': use get_json_object")
        case "get_json_object", [_, path]:
            read_json_path(str(path))
        case ("slice", [_, start, size]) if not (
            isinstance(start, int) and start and isinstance(size, int) and size >= 0
        ):
            raise PredicateError("slice takes a whole start other than 0, and a whole length that is not negative")
        case ("sha2", [_, bits]) if bits not in (0, 224, 256, 384, 512):
            raise PredicateError("sha2 takes a length of 224, 256, 384 or 512 bits")
        case "element_at" | "try_element_at" | "split_part", [*_, 0]:
            raise PredicateError(f"{name} counts from 1, not from 0")
        case ("repeat" | "lpad" | "rpad", [_, size, *_]) if not isinstance(size, int) or size > MAX_REPEAT:
            raise PredicateError(f"{name} takes a whole number of at most {MAX_REPEAT}")
        case ("round" | "bround", [_, digits]) if not isinstance(digits, int) or abs(digits) > 18:
            raise PredicateError(f"{name} takes a whole number of digits between -18 and 18")
