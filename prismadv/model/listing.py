"""A task's files as one numbered text, so that a model can cite any line by a number alone."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from prismadv.evidence.loading.programs import is_private, without_secrets
from prismadv.generation.evidence import Evidence
from prismadv.generation.from_model.weigh_suggestions import is_named
from prismadv.suites.suite import CodeLine

MAX_CODE_LENGTH = 60_000
_MAX_CITED_LENGTH = 500
_CONTEXT_LINES = 3


class Listing:
    """The task's own file comes first, so its numbers are its own. A module follows if the record is seen in it."""

    def __init__(self, evidence: Evidence) -> None:
        task, flow = evidence.task, evidence.flow
        self._known = [*flow.reads.values(), *flow.steps.values(), *(need.line for need in flow.needs)]
        self._known += [loss.line for loss in flow.losses]
        self._fields = list(evidence.profile) if task.language else []
        reached = {line.file for line in self._known}
        files = {task.path: task.code} if task.code else {}
        for module in task.modules:
            is_relevant = module.file in reached or any(is_named(name, module.code) for name in self._fields)
            if is_relevant and not is_private(module.file, module.code):
                files[module.file] = without_secrets(module.code)
        self._lines = [(file, n, text) for file, code in files.items() for n, text in enumerate(code.split("\n"), 1)]
        self._numbers = {(file, n): number for number, (file, n, _) in enumerate(self._lines, 1)}
        self._has_modules = list(files) != [task.path]
        self.source = "\n".join(files.values())

    @property
    def is_cut(self) -> bool:
        return len(self._shown) < len(self._lines)

    def number_of(self, line: CodeLine) -> int | None:
        return self._numbers.get((line.file, line.line))

    def place(self, lines: Iterable[CodeLine]) -> str:
        places = list(dict.fromkeys(str(self.number_of(at) or f"{at.file}:{at.line}") for at in lines))
        return f"line{'s' * (len(places) > 1)} {', '.join(places)}"

    def cited(self, numbers: Iterable[int]) -> tuple[CodeLine, ...]:
        """Those of the numbers that are lines of code, with the file's own text."""
        found = (self._lines[number - 1] for number in dict.fromkeys(numbers) if 1 <= number <= len(self._lines))
        return tuple(
            CodeLine(file=file, line=n, code=text.strip()[:_MAX_CITED_LENGTH])
            for file, n, text in found
            if not re.match(r"\s*($|#|//)", text)
        )

    def text(self, marked: Collection[int] = ()) -> str:
        written, previous = [], None
        for number in self._shown:
            file, _, text = self._lines[number - 1]
            written += [f"File {file}"] * (self._has_modules and file != previous)
            written += [f"{number}{'*' if number in marked else ' '}| {text.rstrip()}"] * bool(text.strip())
            previous = file
        return "\n".join(written)

    @cached_property
    def _shown(self) -> list[int]:
        """The lines that fit in a prompt; those near the dataflow, or else near a field's name, come first."""
        lengths = [len(f"{n} | {text}\n") for n, (_, _, text) in enumerate(self._lines, 1)]
        numbers = range(1, len(lengths) + 1)
        if sum(lengths) <= MAX_CODE_LENGTH:
            return list(numbers)
        known = {self.number_of(line) or 0 for line in self._known}
        known |= {n for n in numbers if any(is_named(name, self._lines[n - 1][2]) for name in self._fields)}
        near = {n + offset for n in known for offset in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
        shown, room = [], MAX_CODE_LENGTH
        for number in sorted(numbers, key=lambda number: number not in near):
            if lengths[number - 1] <= room:
                shown.append(number)
                room -= lengths[number - 1]
        return sorted(shown)
