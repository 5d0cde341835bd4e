"""What can be wrong with a predicate: its text, or its fit with a batch's columns."""

from prismadv.errors import PrismaDVError, SuiteError


class PredicateError(SuiteError, ValueError):
    """The text is not a predicate in the vocabulary. As a ValueError, pydantic reports it with its place."""


class TypeMismatch(PrismaDVError):
    """The predicate cannot apply to columns of these types; Spark would raise an AnalysisException."""
