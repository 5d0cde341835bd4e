"""Predicates: the part of Spark SQL that a constraint may use. Only `prismadv.predicates.compiler` imports Polars."""

from prismadv.predicates.errors import PredicateError, TypeMismatch
from prismadv.predicates.parser import columns_in, parse_predicate
from prismadv.predicates.rendering import quote_name, quote_value, render
from prismadv.predicates.tree import Node, as_condition

__all__ = [
    "Node",
    "PredicateError",
    "TypeMismatch",
    "as_condition",
    "columns_in",
    "parse_predicate",
    "quote_name",
    "quote_value",
    "render",
]
