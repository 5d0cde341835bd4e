"""The allow-list: every function that a predicate may call, and the arguments that it takes."""

from prismadv.predicates.date_patterns import read_date_pattern
from prismadv.predicates.errors import PredicateError
from prismadv.predicates.java_regex import like_to_regex, read_replacement, translate_regex
from prismadv.predicates.json_text import read_json_path
from prismadv.predicates.tree import Call, Literal, Node

MAX_REPEAT = 100
_MANY = 10_000

# By the least and greatest number of arguments.
_BY_ARITY = {
    (0, 0): "e pi current_date current_timestamp",
    (1, 1): """isnull isnotnull isnan typeof
        abs sign floor ceil rint sqrt cbrt exp expm1 ln log10 log2 log1p sin cos tan asin acos atan degrees radians
        lower upper initcap length octet_length ascii reverse trim
        year quarter month day dayofweek weekday dayofyear weekofyear hour minute second last_day
        sinh cosh tanh cot factorial bit_length chr soundex md5 sha1 luhn_check json_array_length json_object_keys
        timestamp_seconds timestamp_millis timestamp_micros unix_seconds unix_millis unix_micros
        unix_date date_from_unix_date
        size array_size array_distinct array_min array_max array_compact array_sort""",
    (1, 2): """round bround log btrim ltrim rtrim to_date to_timestamp try_to_timestamp unix_timestamp from_unixtime
        sort_array""",
    (2, 2): """nullif pow pmod left right contains startswith endswith instr repeat rlike regexp_count
        datediff date_add date_sub add_months date_format date_trunc trunc
        element_at try_element_at get array_contains array_join exists forall filter transform
        nanvl atan2 hypot levenshtein find_in_set sha2 regexp_substr regexp_instr get_json_object from_json next_day
        array_except array_intersect array_union arrays_overlap array_remove array_position""",
    (2, 3): "substring replace lpad rpad split regexp_extract regexp_extract_all locate months_between",
    (3, 3): "if nvl2 translate substring_index split_part regexp_replace make_date slice timestampdiff",
    (1, _MANY): "coalesce concat array",
    (2, _MANY): "least greatest concat_ws",
}
FUNCTIONS = {name: arity for arity, names in _BY_ARITY.items() for name in names.split()}

SYNONYMS = {
    "cardinality": "size", "ceiling": "ceil", "char_length": "length",
    "character_length": "length", "date_diff": "datediff", "dateadd": "date_add", "dayofmonth": "day",
    "ifnull": "coalesce", "lcase": "lower", "len": "length", "nvl": "coalesce", "power": "pow", "regexp": "rlike",
    "regexp_like": "rlike", "signum": "sign", "substr": "substring", "ucase": "upper",
    "curdate": "current_date", "now": "current_timestamp", "to_unix_timestamp": "unix_timestamp", "char": "chr",
    "sha": "sha1", "datepart": "date_part",
}  # fmt: skip

# Functions that are another spelling of an operator or of a cast.
OPERATOR_FUNCTIONS = {"mod": "%", "try_divide": "/", "equal_null": "<=>", "like": "like", "ilike": "ilike"}
CAST_FUNCTIONS = {"boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "string", "date", "timestamp"}

CLOCK = {"current_date", "current_timestamp"}
HIGHER_ORDER = {"exists", "forall", "filter", "transform"}

# The positions of arguments that must be literals, so that they are checked and prepared once.
LITERAL_ARGUMENTS = {
    "rlike": (1,), "regexp_count": (1,), "regexp_extract": (1, 2),
    "regexp_extract_all": (1, 2), "regexp_replace": (1, 2), "split": (1, 2), "translate": (1, 2),
    "substring_index": (1, 2), "split_part": (1, 2), "lpad": (1, 2), "rpad": (1, 2), "repeat": (1,), "btrim": (1,),
    "round": (1,), "bround": (1,), "concat_ws": (0,), "array_join": (1,), "to_date": (1,), "to_timestamp": (1,),
    "try_to_timestamp": (1,), "unix_timestamp": (1,), "date_format": (1,), "date_trunc": (0,), "trunc": (1,),
    "regexp_substr": (1,), "regexp_instr": (1,), "get_json_object": (1,), "from_unixtime": (1,),
    "from_json": (1,), "sort_array": (1,), "slice": (1, 2), "sha2": (1,), "months_between": (2,),
}  # fmt: skip

INFIX = {
    "=", "!=", "<", "<=", ">", ">=", "<=>", "+", "-", "*", "/", "%", "div", "and", "or", "like", "ilike", "rlike", "&",
}  # fmt: skip
INTERVAL_UNITS = {"year", "month", "week", "day", "hour", "minute", "second"}


def checked_call(name: str, args: tuple[Node, ...]) -> Call:
    """Arguments are checked when the suite loads, so that a bad pattern never waits for a batch."""
    least, most = FUNCTIONS.get(name, (0, len(args)))
    if not least <= len(args) <= most:
        raise PredicateError(f"{name} does not take {len(args)} argument{'s' * (len(args) != 1)}")
    for position in LITERAL_ARGUMENTS.get(name, ()):
        for arg in args[position : position + 1]:
            if not isinstance(arg, Literal) or arg.value is None:
                raise PredicateError(f"argument {position + 1} of {name} must be a literal other than NULL")
    _check_literals(name, [arg.value if isinstance(arg, Literal) else None for arg in args])
    return Call(name, args)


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
        case "to_date" | "to_timestamp" | "try_to_timestamp" | "unix_timestamp", [_, pattern]:
            if "weekday" in read_date_pattern(str(pattern)).matcher.groupindex:
                raise PredicateError("the pattern letter E can write a date but not read one")
        case "date_format" | "from_unixtime", [_, pattern]:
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
