"""Predicates: the part of Spark SQL that a constraint may use. Only `prismadv.sql.compiler` imports Polars."""

from prismadv.sql.errors import PredicateError, TypeMismatch
from prismadv.sql.parser import columns_in, parse_predicate
from prismadv.sql.rendering import quote_name, quote_value, render
from prismadv.sql.tree import Node, as_condition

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
