"""The errors that a user can act on. The command line prints each as one line and exits 2."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, TypeVarTuple

from pydantic import ValidationError

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


class PrismaDVError(Exception):
    """PrismaDV could not do its job; the message names the cause."""


class SuiteError(PrismaDVError):
    """A suite cannot be read, or holds something outside the vocabulary."""


class InputError(PrismaDVError):
    """A sample or batch cannot be read."""


class TaskError(PrismaDVError):
    """A task's code cannot be read."""


class EngineError(PrismaDVError):
    """An engine cannot start or run."""


class BrokerError(PrismaDVError):
    """Kafka cannot be reached, or refused a request."""


def first_problem(error: ValidationError) -> str:
    """One line out of pydantic's report, without the offending value, which may be large or private."""
    problem = error.errors(include_url=False, include_input=False)[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    more = f" (and {error.error_count() - 1} more)" if error.error_count() > 1 else ""
    return f"{place}: {message}{more}" if place else f"{message}{more}"


@contextmanager
def os_errors(failure: str, kind: type[PrismaDVError] = InputError) -> Iterator[None]:
    """Raises the system's refusal as `kind`, after a `failure` such as "cannot read rides.csv"."""
    try:
        yield
    except OSError as error:
        raise kind(f"{failure}: {error.strerror or error}") from error


@contextmanager
def validation_errors(failure: str, kind: type[PrismaDVError] = InputError) -> Iterator[None]:
    """Raises pydantic's first problem as `kind`, after a `failure` such as "invalid policy"."""
    try:
        yield
    except ValidationError as error:
        raise kind(f"{failure}: {first_problem(error)}") from error


def raises(kind: type[Exception], function: Callable[[*_Arguments], object], *arguments: *_Arguments) -> bool:
    try:
        function(*arguments)
    except kind:
        return True
    return False


def or_none(kind: type[Exception], call: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result | None:
    try:
        return call(*arguments)
    except kind:
        return None
