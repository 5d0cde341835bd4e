"""A model as a proposer: by one review of the rules' checks, or by the paper's full sequence of modules."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from functools import partial
from typing import Any, Self

import dspy

from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence, Proposal
from prismadv.model.briefing import Briefing
from prismadv.model.budget import OnCall, Usage
from prismadv.model.connection import Connection
from prismadv.model.full_sequence import assume, constrain, discover
from prismadv.model.handlers import is_record_lost, outline
from prismadv.model.listing import MAX_CODE_LENGTH
from prismadv.model.prompts import ALL_MODULES, ModuleName, Prompts, default_prompts
from prismadv.model.redundancy import without_redundancy
from prismadv.model.settings import CallError, ModelError, ModelSettings
from prismadv.model.short_path import COLUMNS_A_REVIEW, review
from prismadv.model.signatures import SIGNATURES
from prismadv.model.suggestions import Inquiry

_MAX_REVIEWED = 400
_MAX_NAMED = 8


class ModelProposer(dspy.Module):  # type: ignore[misc]
    """A `Proposer`, and a DSPy program with one predictor for each module. Copies share budget and cache."""

    def __init__(self, settings: ModelSettings, prompts: Prompts | None = None, on_call: OnCall | None = None) -> None:
        super().__init__()
        self.connection = Connection(settings, on_call)
        self._instruct(prompts or default_prompts())

    @property
    def usage(self) -> Usage:
        return self.connection.usage

    @property
    def prompts(self) -> Prompts:
        return Prompts.of(self)

    @property
    def is_short(self) -> bool:
        pipeline = self.connection.settings.pipeline
        return pipeline == "short" or (pipeline == "auto" and not self.prompts.suit_only_full_sequence)

    def with_prompts(self, prompts: Prompts) -> Self:
        other: Self = self.deepcopy()
        other._instruct(prompts)
        return other

    def with_connection(self, connection: Connection) -> Self:
        other: Self = self.deepcopy()
        other.connection = connection
        return other

    def renewed(self) -> Self:
        """A copy with a whole budget and no usage, for the next task of a long-lived process."""
        return self.with_connection(self.connection.renewed())

    def for_column(self, evidence: Evidence, column: str, rules: Sequence[Candidate] = ()) -> list[Candidate]:
        """One task-column unit. Raises CallError, so that an outage is never scored as a prompt's result."""
        return _of_column(self.for_task(evidence, rules, column), column)

    def for_task(self, evidence: Evidence, rules: Sequence[Candidate], column: str | None = None) -> list[Candidate]:
        """The same for all columns at once, or for all that are asked about together with `column`."""
        inquiries = self._inquire(self._briefing(evidence, rules, column), column, [])
        if failure := next((inquiry.failure for inquiry in inquiries if inquiry.failure), None):
            raise CallError(failure)
        return without_redundancy([candidate for one in inquiries for candidate in one.candidates], rules)

    def forward(self, evidence: Evidence, rules: Sequence[Candidate] = (), column: str | None = None) -> Proposal:
        """The whole task, or only `column`. Failed calls end up in the notes."""
        briefing, notes = self._briefing(evidence, rules, column), list[str]()
        if evidence.revisit and is_record_lost(evidence) and (entries := self._handlers(briefing, notes)):
            evidence, rules = evidence.revisit(entries)
            briefing = self._briefing(evidence, rules, column)
        if not briefing.listing.source.strip():
            return Proposal([], ["The model was not asked, since there is no source code that it could be shown."])
        notes += [f"The model saw only {MAX_CODE_LENGTH:,} characters of the code."] * briefing.listing.is_cut
        inquiries = self._inquire(briefing, column, notes)
        candidates = without_redundancy([candidate for one in inquiries for candidate in one.candidates], rules)
        return Proposal(candidates if column is None else _of_column(candidates, column), notes + _losses(inquiries))

    def _instruct(self, prompts: Prompts) -> None:
        for name in ALL_MODULES:
            setattr(self, name, dspy.Predict(SIGNATURES[name].with_instructions(prompts.instruction(name))))

    def _briefing(self, evidence: Evidence, rules: Sequence[Candidate], column: str | None) -> Briefing:
        if column is not None and column not in evidence.profile:
            raise ModelError(f"the sample has no column {column!r}")
        return Briefing(evidence, rules, self.connection.settings.share_values)

    def _ask(self, module: ModuleName, **inputs: str) -> Any:
        predictor = getattr(self, module)
        [output] = predictor.signature.output_fields
        return self.connection.ask(module, predictor, **inputs)[output]

    def _handlers(self, briefing: Briefing, notes: list[str]) -> list[str]:
        if not (functions := outline(briefing.evidence)):
            return []
        seen = {"code": briefing.listing.text(), "table": briefing.table, "evidence": briefing.overview()}
        try:
            return [entry.partition(" (")[0].strip() for entry in self._ask("handlers", functions=functions, **seen)]
        except CallError as error:
            notes.append(f"The model was not asked where the record is handled: {error}.")
            return []

    def _inquire(self, briefing: Briefing, column: str | None, notes: list[str]) -> list[Inquiry]:
        if self.is_short:
            used = briefing.used[:_MAX_REVIEWED]
            notes += [f"The model was asked about {_MAX_REVIEWED} columns only."] * (used != briefing.used)
            parts = [used[start : start + COLUMNS_A_REVIEW] for start in range(0, len(used), COLUMNS_A_REVIEW)]
            if column is not None:
                parts = [part for part in parts if column in part] or [(column,)]
            return self._each(review, [Inquiry(self._ask, briefing, part) for part in parts])
        parts = discover(self._ask, briefing, notes) if column is None else [(column,)]
        inquiries = self._each(assume, [Inquiry(self._ask, briefing, part) for part in parts])
        for is_joint in (False, True):
            self._each(partial(constrain, inquiries), [one for one in inquiries if (len(one.columns) > 1) == is_joint])
        return inquiries

    def _each(self, step: Callable[[Inquiry], None], inquiries: list[Inquiry]) -> list[Inquiry]:
        def take(inquiry: Inquiry, context: Context) -> Inquiry:
            try:
                context.run(step, inquiry)
            except CallError as error:
                inquiry.failure = str(error)
            return inquiry

        with ThreadPoolExecutor(self.connection.settings.concurrency) as pool:
            # DSPy keeps an optimizer's trace in a context variable.
            return list(pool.map(take, inquiries, [copy_context() for _ in inquiries]))


def _of_column(candidates: Sequence[Candidate], column: str) -> list[Candidate]:
    return [candidate for candidate in candidates if column in candidate.constraint.columns]


def _losses(inquiries: Sequence[Inquiry]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for inquiry in inquiries:
        if inquiry.failure is not None:
            count, names = len(inquiry.columns), " + ".join(map(repr, inquiry.columns))
            by_reason.setdefault(inquiry.failure, []).append(names if count <= _MAX_NAMED else f"{count} columns")
    notes = [f"Suggestions for {', '.join(names)} were lost: {reason}." for reason, names in by_reason.items()]
    if dropped := sum(inquiry.dropped for inquiry in inquiries):
        notes.append(f"Dropped {dropped} of the model's suggestions, as unusable or not true of the sample.")
    return notes
