"""DSPy's two prompt layouts, read strictly. Its own readers repair JSON, which can take minutes on a broken reply."""

import ast
import json
import re
from collections.abc import Callable
from typing import Any

import dspy
from dspy.utils.exceptions import AdapterParseError
from pydantic import TypeAdapter

_FIELD = re.compile(r"\[\[ ## (\w+) ## \]\]")


class FieldsAdapter(dspy.ChatAdapter):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(use_json_adapter_fallback=False)

    def parse(self, signature: Any, completion: str) -> dict[str, Any]:
        _, *parts = _FIELD.split(completion)
        return _typed(signature, completion, lambda: dict(zip(parts[::2], parts[1::2], strict=True)))


class ObjectAdapter(dspy.JSONAdapter):  # type: ignore[misc]
    def parse(self, signature: Any, completion: str) -> dict[str, Any]:
        return _typed(signature, completion, lambda: _literal(completion[completion.find("{") :]))


def _typed(signature: Any, completion: str, read: Callable[[], Any]) -> dict[str, Any]:
    try:
        found = read()
        return {name: _value(found[name], field.annotation) for name, field in signature.output_fields.items()}
    except (KeyError, TypeError, ValueError, SyntaxError, RecursionError, MemoryError):
        raise AdapterParseError(adapter_name="PrismaDV", signature=signature, lm_response=completion) from None


def _value(found: Any, kind: Any) -> Any:
    if kind is str:
        return str(found).strip()
    return TypeAdapter(kind).validate_python(_literal(found) if isinstance(found, str) else found)


def _literal(text: str) -> Any:
    """JSON, whatever follows it, or a Python literal; either may stand in a code fence."""
    text = re.sub(r"^```\w*", "", text.strip()).removesuffix("```").strip()
    try:
        return json.JSONDecoder(strict=False).raw_decode(text)[0]
    except ValueError:
        return ast.literal_eval(text)
