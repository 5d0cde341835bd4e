"""The tree of a parsed predicate. Equal predicates have equal, hashable trees however they were spelled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

# Beyond this a float cannot hold every integer.
EXACT_INTEGERS = 2**53


@dataclass(frozen=True, slots=True)
class Column:
    name: str


@dataclass(frozen=True, slots=True)
class Literal:
    """`type` is void, boolean, int, bigint, decimal, double or string; it keeps 1, 1.0 and TRUE apart."""

    value: bool | int | Decimal | float | str | None
    type: str
    scale: int = 0  # Python's decimals 1.0 and 1.00 are equal; Spark's differ in type.


@dataclass(frozen=True, slots=True)
class Call:
    """A function or operator. `case` takes condition, result, condition, result, ..., default."""

    name: str
    args: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Cast:
    operand: "Node"
    type: str
    strict: bool = False  # TRY_CAST: null where CAST would truncate text or wrap around.


@dataclass(frozen=True, slots=True)
class Lambda:
    """A function of one array element, which its body reads as `Element`."""

    body: "Node"


@dataclass(frozen=True, slots=True)
class Element:
    pass


Node = Column | Literal | Call | Cast | Lambda | Element


def walk(root: Node) -> Iterator[Node]:
    """Every node, in reading order."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        match node:
            case Call(_, args):
                pending.extend(reversed(args))
            case Cast(child) | Lambda(child):
                pending.append(child)


def columns_of(*roots: Node) -> tuple[str, ...]:
    """The columns that are read, each once, in order of first use."""
    return tuple(dict.fromkeys(node.name for root in roots for node in walk(root) if isinstance(node, Column)))


def rewritten(node: Node, change: Callable[[Node], Node | None]) -> Node:
    """From the root down, each node gives way to what `change` makes of it, unless that is None."""
    if (changed := change(node)) is not None:
        return changed
    match node:
        case Call(name, args):
            return Call(name, tuple(rewritten(arg, change) for arg in args))
        case Cast(operand):
            return replace(node, operand=rewritten(operand, change))
        case Lambda(body):
            return Lambda(rewritten(body, change))
    return node


def as_condition(node: Node) -> Node:
    """The predicate as a Boolean on any engine: as in Deequ, it may give 1 and 0 for true and false."""
    return Cast(node, "boolean")
