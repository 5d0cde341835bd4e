"""Checks a call's arguments when the suite loads, so that a bad pattern never waits for a batch."""

from prismadv.sql import vocabulary
from prismadv.sql.errors import PredicateError
from prismadv.sql.tree import Call, Literal


def check_call(call: Call) -> Call:
    name, args = call.name, call.args
    least, most = vocabulary.FUNCTIONS.get(name, (0, len(args)))
    if not least <= len(args) <= most:
        raise PredicateError(f"{name} does not take {len(args)} argument{'s' * (len(args) != 1)}")
    for position in vocabulary.LITERAL_ARGUMENTS.get(name, ()):
        for arg in args[position : position + 1]:
            if not isinstance(arg, Literal) or arg.value is None:
                raise PredicateError(f"argument {position + 1} of {name} must be a literal other than NULL")
    return call
