"""The evidence, as text for a prompt. Whatever comes from the sample reaches a prompt only through here."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from prismadv.evidence.code.symbolic.terms import TRUE, Term
from prismadv.evidence.code.symbolic.wording import describe
from prismadv.evidence.profile import profile_columns
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence
from prismadv.generation.from_model.weigh_suggestions import is_named
from prismadv.model.listing import Listing
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import CodeLine
from prismadv.tables import Table

_MAX_TABLE_COLUMNS = 500
_MAX_ITEMS = 30
_MAX_OTHER_COLUMNS = 60
_MAX_TEXT_LENGTH = 400
_MAX_TERM_SIZE = 200
_MAX_LINE_LENGTH = 1000
_EXAMPLE_ROWS = 3
# Allow-lists, so that a field added to findings stays private until it is named here.
_VALUE_FREE_FIELDS = {"column", "fault", "effect", "line"}
_FIELDS = _VALUE_FREE_FIELDS | {"values", "safe", "detail", "handled", "doubt", "among"}
_NOTATION = {
    "opaque(": "opaque(x) is a value or a test that depends on x in a way that the analysis could not follow",
    "derived(": "derived(x) is computed from x, and missing wherever x is",
    "window(": "window(x) is computed from x in several rows, such as a group's total, a rank or a running sum",
    "carried(": "carried(x) is what a variable holds from earlier rows",
    "raises(": "raises(x) means that a call on x raises an exception",
    "bin(": "bin(x) is the interval into which x falls, and missing outside all of them",
    "keys(": "keys(x) are the distinct values of x in the batch",
}
_VIEWS = """The records are JSON. A nested field is named by its path, in back quotes: `a.b`. A plain field is NULL \
when null or absent. Views tell more: `a.b.kind()` is 'absent', 'null', 'boolean', 'integer', 'float', 'text', 'list' \
or 'object'; `a.text()` and `a.number()` are the value if it is of that kind, else NULL. The items of a list are read \
only through views, as in `items[*].qty.number()` > 0, which is then asked of each item."""

Columns = tuple[str, ...]


class Briefing:
    def __init__(self, evidence: Evidence, rules: Sequence[Candidate], share_values: bool) -> None:
        self.evidence = evidence
        self.share_values = share_values
        self.listing = Listing(evidence)
        self._rules = rules

    @cached_property
    def table(self) -> str:
        profile = self.evidence.profile
        names = sorted(profile, key=lambda name: name not in self.evidence.flow.reads)[:_MAX_TABLE_COLUMNS]
        return "\n".join([*(f"{as_json(name)}: {profile[name].kind}" for name in names), self._reading])

    @cached_property
    def used(self) -> Columns:
        """The columns that the analysis saw read, or that the code names; failing that, all."""
        profile, reads = self.evidence.profile, self.evidence.flow.reads
        ruled = {name for rule in self._rules for name in rule.constraint.columns}
        known = [name for name in profile if name in reads or name in ruled]
        named = [name for name in profile if name not in known and is_named(name, self.listing.source)]
        return (*known, *named) or tuple(profile)

    @cached_property
    def numbered(self) -> dict[int, Candidate]:
        """The rules' checks on which a model may rule, each at its most severe."""
        by_id: dict[str, Candidate] = {}
        for rule in sorted(self._rules, key=lambda c: (c.constraint.severity != "error", bool(c.constraint.support))):
            by_id.setdefault(rule.constraint.id, rule)
        places = {name: place for place, name in enumerate(self.used)}
        in_order = sorted(by_id.values(), key=lambda c: places.get("".join(c.constraint.columns[:1]), len(places)))
        return dict(enumerate(in_order, 1))

    def overview(self) -> str:
        flow = self.evidence.flow
        together = (need.failure.columns | need.when.columns for need in flow.needs)
        reads = [f"{as_json(name)} at {self.listing.place([line])}" for name, line in flow.reads.items()]
        return _sections(
            ("Static analysis saw these columns read", reads),
            ("It saw these used together", [as_json(sorted(group)) for group in together if len(group) > 1]),
            ("It could not follow", self._losses()),
        )

    def static_lines(self, columns: Columns) -> list[CodeLine]:
        flow, wanted = self.evidence.flow, set(columns)
        found = [flow.reads[name] for name in columns if name in flow.reads]
        found += [line for term, line in flow.steps.items() if wanted <= term.columns]
        found += [need.line for need in flow.needs if wanted <= need.failure.columns | need.when.columns]
        found += [use.line for use in flow.uses if wanted <= use.term.columns]
        return sorted(set(found), key=lambda line: (line.file, line.line))

    def about(self, columns: Columns) -> str:
        """For the modules that are asked about one column or group."""
        wanted, lines = set(columns), self.static_lines(columns)
        touching = [rule for rule in self.numbered.values() if wanted & set(rule.constraint.columns)]
        touching.sort(key=lambda rule: not wanted <= set(rule.constraint.columns))
        return _sections(
            ("Profile of the sample", map(self._profile, columns)),
            ("Static dataflow", [self.listing.place(lines)] if lines else []),
            ("What the operations cannot take", self._needs(columns)),
            ("Checks that the rules have proposed", map(self.check, touching)),
            ("Probes", self._findings(columns)),
        )

    def doubts(self, columns: Columns, is_first: bool) -> str:
        """For the review: each column with its numbered checks, and then what the analysis could not settle."""
        own: dict[str, list[str]] = {name: [] for name in (*columns, "")}
        for number, rule in self.numbered.items():
            subject = "".join(rule.constraint.columns[:1])
            is_plain = rule.constraint.metric.kind == "presence" and rule.constraint.origin == "code"
            if not is_plain and (subject in columns or (is_first and subject not in self.used)):
                own.get(subject, own[""]).append(f"  {number}. {self.check(rule, subject * (subject in columns))}")
        blocks = ["\n".join([self._profile(name), *own[name]]) for name in columns]
        blocks += ["\n".join(["Other checks:", *own[""]])] * bool(own[""])
        others = [name for name in self.evidence.profile if name not in self.used]
        return _sections(
            ("The analysis could not follow these, so read them with care", self._losses()),
            ("It saw these hazards, and no check covers them", self._needs(columns, unchecked=True)),
            ("Probes", self._findings(columns, telling=True)),
            ("Columns that the code does not seem to name", [as_json(others[:_MAX_OTHER_COLUMNS])] * bool(others)),
            opening="\n".join(
                [self._reading, "That the columns which the code reads exist is checked already.", *blocks]
            ),
        )

    def check(self, candidate: Candidate, subject: str = "") -> str:
        constraint = candidate.constraint
        is_shown = candidate.lines and constraint.basis != "sample"
        place = f", {self.listing.place(candidate.lines[:1])}" if is_shown else ""
        # Labels, predicates, filters and bounds may all have been learned from the sample.
        what = f"a {constraint.metric.kind} check on {as_json(constraint.columns)}"
        if self.share_values:
            what = shortened(constraint.label.removeprefix(f"{subject} ") if subject else constraint.label)
        return f"{what} [{constraint.severity}, {_basis(constraint)}{place}]"

    @cached_property
    def _reading(self) -> str:
        sample = self.evidence.sample
        size = f"The sample has {sample.rows} rows."
        if sample.format == "jsonl":
            return f"{size} {_VIEWS} Empty text and 'NA' are values, not NULL."
        if sample.format != "csv":
            return f"{size} Empty text and 'NA' are values, not NULL."
        nulls = sorted({*self.evidence.flow.nulls, *(sample.options.nulls or ())} - {""}, key=lambda s: (len(s), s))
        also = f", and so are spellings such as {as_json(nulls[:8])} unless the profile lists them" * bool(nulls)
        return f"{size} Batches are CSV: an empty field is NULL{also or ', but NA is text'}."

    def _profile(self, name: str) -> str:
        text = self.evidence.profile[name].describe(self.share_values)
        # The size is stated once, and the counts tell how likely a new value is.
        text = re.sub(r", chance of an unseen value [\d.]+%", "", text, count=1)
        return f"{as_json(name)}: {text.replace(f', {self.evidence.sample.rows} rows', '', 1)}"

    def _losses(self) -> Iterator[str]:
        flow, language = self.evidence.flow, self.evidence.task.language
        if language:
            yield f"All of the code, which is {language}. Work out how a record is decoded, and what each field meets."
        for loss in flow.losses:
            what = "the whole record" if "" in loss.columns else as_json(sorted(loss.columns)[:8])
            yield f"{what} at {self.listing.place([loss.line])}: {shortened(loss.reason)}"
        if flow.doubtful:
            yield f"Whether {as_json(sorted(flow.doubtful)[:8])} are read from the record, or from something like it"
        yield from map(shortened, flow.notes)

    def _needs(self, columns: Columns, unchecked: bool = False) -> Iterator[str]:
        """Each hazard once, with all the lines that it threatens."""
        covered = {(line, name) for rule in self._rules for line in rule.lines for name in rule.constraint.columns}
        hazards: dict[str, tuple[str, list[CodeLine]]] = {}
        settled = set()
        for need in self.evidence.flow.needs:
            read = need.failure.columns | need.when.columns
            if read.isdisjoint(columns) if unchecked else not read.issuperset(columns):
                continue
            case = " and ".join(_bracketed(term) for term in (need.failure, need.when) if term is not TRUE)
            hazards.setdefault(hazard := f"{need.harm} if {case}", (need.reason, []))[1].append(need.line)
            if need.harm not in ("crash", "damage") or any((need.line, name) in covered for name in read):
                settled.add(hazard)
        for hazard, (reason, lines) in hazards.items():
            if not (unchecked and hazard in settled):
                yield f"{self.listing.place(lines)}: {hazard}, because {shortened(reason)}"

    def _findings(self, columns: Columns, telling: bool = False) -> Iterator[str]:
        """The harmful ones first, since a long list is cut. `telling` leaves out those that checks already show."""
        findings = self.evidence.probes.findings if self.evidence.probes else ()
        for finding in sorted(findings, key=lambda finding: finding.effect == "none"):
            is_news = not finding.blocks and (finding.effect != "none" or finding.handled)
            if finding.column in columns and (is_news or not telling):
                brief = finding.model_copy(update={"values": finding.values[:1]})
                fields = _FIELDS if self.share_values else _VALUE_FREE_FIELDS
                yield as_json(brief.model_dump(mode="json", include=fields, exclude_defaults=True))


def summarise(sample: Table, share_values: bool) -> str:
    """A table in a few lines, for a prompt that has no other evidence."""
    options = sample.options
    lines = [
        f"{sample.rows} rows, with the separator {options.separator or ','!r}, in {options.encoding or 'utf-8'}; "
        f"missing values are written as {['', *(options.nulls or ())]}."
    ]
    columns = list(profile_columns(sample).items())[:_MAX_TABLE_COLUMNS]
    lines += [f"{as_json(name)}: {column.describe(share_values)}" for name, column in columns]
    if share_values:
        lines += ["Example rows:", *sample.frame.head(_EXAMPLE_ROWS).write_ndjson().splitlines()]
    return "\n".join(line[:_MAX_LINE_LENGTH] for line in lines)


def as_json(content: object) -> str:
    return json.dumps(content, ensure_ascii=False)


def shortened(text: str, limit: int = _MAX_TEXT_LENGTH) -> str:
    """Cut between words, and marked."""
    return text if len(text) <= limit else f"{text[:limit].rsplit(' ', 1)[0]} (and so on)"


def _basis(constraint: Constraint) -> str:
    return "probe" if constraint.witness and constraint.witness.effect != "warning" else constraint.basis


def _bracketed(term: Term) -> str:
    # Terms share structure, so a large one may be exponentially long when written out.
    text = describe(term) if term.size <= _MAX_TERM_SIZE else ""
    is_whole = 0 < len(text) <= _MAX_TEXT_LENGTH
    return f"({text})" if is_whole else f"(a long condition on {as_json(sorted(term.columns)[:8])})"


def _sections(*sections: tuple[str, Iterable[str]], opening: str = "") -> str:
    written = [opening] * bool(opening)
    for title, items in sections:
        if distinct := list(dict.fromkeys(items)):
            more = [f"and {len(distinct) - _MAX_ITEMS} more"] * (len(distinct) > _MAX_ITEMS)
            written.append("\n- ".join([f"{title}:", *distinct[:_MAX_ITEMS], *more]))
    text = "\n\n".join(written) or "Nothing."
    notation = [meaning for sign, meaning in _NOTATION.items() if sign in text]
    return text + "\n- ".join(["\n\nNotation:", *notation]) * bool(notation)
