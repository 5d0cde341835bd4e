"""Every operation that a term can be. The values of those that SQL has are its names for them."""

from enum import Enum


class Op(Enum):
    # Leaves
    LITERAL = "literal"
    COLUMN = "column"  # Of a table.
    FIELD = "field"  # A place in a record's tree.
    VIEW = "view"  # The column that holds one fact about a field.
    CARRIED = "carried"  # What a variable holds from earlier rows.
    RAISES = "raises"

    # Conditions
    AND = "AND"
    OR = "OR"
    NOT = "not"
    LESS = "<"
    AT_MOST = "<="
    GREATER = ">"
    AT_LEAST = ">="
    EQUAL = "="
    IN = "in"
    OUTSIDE = "outside"
    TRUTH = "truth"
    ABSENT = "absent"  # The table lacks the column.
    MISSING = "missing"
    MISTYPED = "mistyped"
    KIND = "kind"  # The field has one of these JSON kinds.
    OTHER_KEYS = "other_keys"  # The object has keys beside those that its second argument counts.
    MISFIT = "misfit"  # The field is present and does not fit a declared type, as its second argument tests.
    EACH = "each"  # The line runs for each item of this list.
    UNPARSABLE = "unparsable"
    FRACTIONAL = "fractional"
    INFINITE = "infinite"
    MATCHES = "matches"
    MISMATCHES = "mismatches"
    DUPLICATE = "duplicate"
    UNMATCHED = "unmatched"  # Another table has no row with these keys.

    # Choices and containers
    CASE = "case"
    COALESCE = "coalesce"
    LOOKUP = "lookup"
    BIN = "bin"
    OBJECT = "object"  # A dict that the code spells out, as a stand-in for a field's; likewise a list.
    ARRAY = "array"
    ELEMENT = "element"
    SIZE = "size"

    # Conversions
    NUMBER = "number"
    TRUNCATE = "truncate"
    TEXT = "text"
    STR = "str"  # Python's, which has a text for None too.
    DATE = "date"

    # Numbers
    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    MODULO = "%"
    POW = "pow"
    GREATEST = "greatest"
    LEAST = "least"
    ABS = "abs"
    CEIL = "ceil"
    FLOOR = "floor"
    ROUND = "round"
    EXP = "exp"
    LN = "ln"
    SQRT = "sqrt"

    # Text
    CONCAT = "concat"
    LENGTH = "length"
    LOWER = "lower"
    UPPER = "upper"
    INITCAP = "initcap"
    TRIM = "trim"
    LTRIM = "ltrim"
    RTRIM = "rtrim"
    REPLACE = "replace"
    REGEXP_REPLACE = "regexp_replace"
    SUBSTRING = "substring"
    SPLIT = "split"
    MATCH = "match"
    EXTRACT = "extract"

    # Dates
    YEAR = "year"
    MONTH = "month"
    DAY = "day"
    HOUR = "hour"
    MONTH_LENGTH = "month_length"

    # Across rows
    AGGREGATE = "aggregate"
    WINDOW = "window"
    KEYS = "keys"
    PARTNER = "partner"  # A value of the row that a key finds in another table.
    IN_GROUP = "in_group"  # The row is in the group at hand.
    SUMMARY = "summary"  # An aggregate over a group, as SQL and in words.

    # What is not followed further
    DERIVED = "derived"
    OPAQUE = "opaque"

    # Terms are looked up by their operation all the time, and an enum's own hash is slow.
    __hash__ = object.__hash__


ORDERS = frozenset({Op.LESS, Op.AT_MOST, Op.GREATER, Op.AT_LEAST})
COMPARISONS = ORDERS | {Op.EQUAL}
BASIC_ARITHMETIC = frozenset({Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE})
CHOICES = frozenset({Op.CASE, Op.COALESCE})
