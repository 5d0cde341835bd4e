"""Compiles a predicate to a Polars expression with the meaning that it has in Spark 3.5, ANSI mode off."""

from prismadv.predicates.compiler.expressions import compile_predicate

__all__ = ["compile_predicate"]
