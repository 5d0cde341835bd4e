"""The allow-list: every function that a predicate may call, with its least and greatest number of arguments."""

_MANY = 10_000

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
