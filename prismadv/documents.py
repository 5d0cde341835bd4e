"""What the stored formats have in common."""

import hashlib
from typing import Annotated

import orjson
from pydantic import BaseModel, ConfigDict, StringConstraints

# Names become parts of topic names, metric labels and storage paths.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


class Document(BaseModel):
    """Immutable, hashable, and strict about unknown keys, so that a typing error never disables a check."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


def content_hash(content: object) -> str:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]
