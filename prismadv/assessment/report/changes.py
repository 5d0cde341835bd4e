"""What changed between two versions of a suite, down to the word."""

import json
import re
from difflib import SequenceMatcher
from typing import NamedTuple

from pydantic import BaseModel

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.diff import Revision, diff_suites
from prismadv.suites.suite import Suite

_WORD = re.compile(r"'[^']*'|[\w.]+|[<>=!]+|\s+|.")


class Changes(NamedTuple):
    added: list[Constraint]
    removed: list[Constraint]
    revised: dict[str, Revision]  # By the earlier id.


def compare(old: Suite, new: Suite) -> Changes:
    """To a reader, a check that kept its label was edited, whatever else is different."""
    diff = diff_suites(old, new)
    gone = {constraint.title: constraint for constraint in diff.removed}
    edited = [Revision(gone.pop(c.title), c) for c in diff.added if c.title in gone]
    revised = {pair.old.id: pair for pair in (*diff.regraded, *diff.changed, *edited)}
    paired = {constraint for pair in edited for constraint in pair}
    return Changes([c for c in diff.added if c not in paired], [c for c in diff.removed if c not in paired], revised)


def formula(part: object) -> str:
    """A part of a constraint in writing. A metric reads as a call, such as `mean(kg)`."""
    if isinstance(part, tuple):
        return ", ".join(map(formula, part)) or "none"
    if isinstance(part, BaseModel) and "kind" in (fields := part.model_dump(mode="json")):
        kind, arguments = fields.pop("kind"), fields.values()
        return f"{kind}({', '.join(a if isinstance(a, str) else json.dumps(a, ensure_ascii=False) for a in arguments)})"
    return "none" if part is None else str(part)


def marked(old: str, new: str) -> list[tuple[bool, str, str]]:
    """Stretch by stretch: whether the two agree, the old words and the new."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    stretches = SequenceMatcher(None, before, after).get_opcodes()
    return [(tag == "equal", "".join(before[a:b]), "".join(after[c:d])) for tag, a, b, c, d in stretches]
