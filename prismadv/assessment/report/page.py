"""Renders the page. Everything that a user wrote passes through Jinja's escaping."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from itertools import islice

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from prismadv.assessment.backtest.rejudging import Judged
from prismadv.assessment.constraint_outcomes import Observation, firings_by_constraint
from prismadv.assessment.history import History
from prismadv.assessment.outcomes import FAILED
from prismadv.assessment.report.changes import compare, formula, marked
from prismadv.assessment.report.chart import plot
from prismadv.assessment.report.code import line_anchor, list_code
from prismadv.assessment.report.drift import plot_drift
from prismadv.assessment.report.graph import build_graph
from prismadv.assessment.report.history import Batch
from prismadv.errors import InputError
from prismadv.evidence.task import Task
from prismadv.suites.coverage import summarise
from prismadv.suites.diff import grade
from prismadv.suites.suite import Suite
from prismadv.suites.wording import describe_basis, measured, percent, printable, with_table
from prismadv.tables.grouping import grouped

MAX_PAGE_BYTES = 32 * 2**20
MAX_BATCHES = 60
MAX_CHARTS = 200
MAX_WARNINGS = 3
MAX_TEXT = 2_000


@dataclass(frozen=True)
class Evidence:
    """What is known of a suite, beside the suite itself."""

    task: Task | None = None
    batches: Sequence[Batch] = ()
    backtest: Judged | None = None
    previous: Suite | None = None
    warnings: Sequence[str] = ()
    history: History | None = None


def render_page(suite: Suite, evidence: Evidence) -> bytes:
    code = list_code(suite, evidence.task)
    graph = build_graph(suite, code)
    batches, recent = evidence.batches, evidence.batches[-MAX_BATCHES:]
    charts = ((anchor, chart) for anchor, c in graph.constraints.items() if (chart := plot(c, recent)))
    violators = grouped((result.id, batch) for batch in batches for result in batch.violations)
    listed = {batch.number for some in (recent, *(v[-MAX_WARNINGS:] for v in violators.values())) for batch in some}
    listed |= {batch.number for batch in batches if batch.decision == "reject" or batch.failed}
    observations = {"batches": [Observation(frozenset(r.id for r in b.violations), b.failed) for b in batches]}
    if shown := evidence.backtest and evidence.backtest.shown:
        observations["backtest trials"] = [
            Observation(frozenset(trial.violated), FAILED.get(shown.outcome_of(trial))) for trial in shown.trials
        ]
    return render_template(
        __package__,
        "; it lists every rejection, so give it fewer verdicts" * bool(batches),
        suite=suite,
        evidence=evidence,
        coverage=summarise(suite),
        code=code,
        graph=graph,
        anchors={constraint.id: anchor for anchor, constraint in graph.constraints.items()},
        by_title={constraint.title: constraint for constraint in suite.constraints},
        recent=recent,
        listed=listed,
        namesakes=Counter(batch.name for batch in batches),
        charts=dict(islice(charts, MAX_CHARTS)),
        violators=violators,
        firings={unit: firings_by_constraint(seen) for unit, seen in observations.items()},
        changes=compare(evidence.previous or suite, suite),
        drift=plot_drift(evidence.history) if evidence.history else None,
        titled=partial(with_table, first_table=suite.first_table),
        line_anchor=line_anchor,
        max_charts=MAX_CHARTS,
    )


def render_template(package: str, advice: str = "", /, **context: object) -> bytes:
    """The package's `assets/page.html`, with its style and script. `advice` is for a page that grows too large."""
    environment = Environment(
        loader=PackageLoader(package, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_legible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        basis=describe_basis,
        grade=grade,
        formula=formula,
        marked=marked,
        measured=measured,
        percent=percent,
        source_hash=_source_hash,
        value=lambda value: json.dumps(value, ensure_ascii=False),
    )
    style, script = (Markup((files(package) / f"assets/page.{end}").read_text("utf-8")) for end in ("css", "js"))
    page = bytearray()
    for part in environment.get_template("page.html").generate(context, style=style, script=script):
        page += part.encode()
        if len(page) > MAX_PAGE_BYTES:
            raise InputError(f"the page would be larger than the limit of {MAX_PAGE_BYTES // 2**20} MiB{advice}")
    return bytes(page)


def _legible(value: object) -> object:
    """Invisible and direction-changing characters are spelt out, so that text cannot pose as other text."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    text = value if len(value) <= MAX_TEXT else value[:MAX_TEXT] + "…"
    return text if text.isprintable() else printable(text)


def _source_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
