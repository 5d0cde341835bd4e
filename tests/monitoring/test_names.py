"""Alerts, dashboard and manual against what the services export."""

import re
from collections import defaultdict
from contextlib import closing
from types import SimpleNamespace
from uuid import uuid4

import pytest
import yaml
from prometheus_client import CollectorRegistry, ProcessCollector

from prismadv.stream.events import LiveSuite, Outcome
from prismadv.stream.topics import Topics
from prismadv_services.generator.regenerator import Regenerator
from prismadv_services.optimizer.inference.watcher import Watcher
from prismadv_services.optimizer.outcomes import Position
from prismadv_services.optimizer.report import StoreCollector
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.optimizer.store import Store
from prismadv_services.runtime.process import Runtime
from prismadv_services.storage.location import StorageSettings
from prismadv_services.validator.metrics import ValidatorMetrics
from tests.monitoring.shipped import ALERTS, DASHBOARD, ROOT, promtool
from tests.support.events import verdict
from tests.support.gate import Scene
from tests.support.kafka import eventually

TARGET_LABELS = {"job", "instance", "namespace"}
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}


def dashboard_queries():
    """Each with the text that names labels of its result."""
    yield from ((target["expr"], target.get("legendFormat", "")) for target in TARGETS)
    for variable in VARIABLES.values():
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            yield selector, f"{{{{{label}}}}}"


@pytest.fixture(scope="module")
def families(broker):
    from prismadv_services.generator.service import Generator
    from prismadv_services.optimizer.service import Optimizer

    scene = Scene(broker, Topics(f"m{uuid4().hex[:8]}."))
    scene.register("billing", "n > 0", coverage=[{"field": "n", "status": "checked"}])
    with scene.validator() as validator:
        eventually(lambda: validator.registry.get_sample_value("prismadv_held_seconds", {"task": "billing"}) == 0)
        found = list(validator.registry.collect())
    shared = {"broker": broker, "topic_prefix": scene.topics.prefix}
    generator, optimizer, settings = Runtime(), Runtime(), StorageSettings(**shared, owners={"team": [scene.source]})
    with closing(Generator(settings, generator)), closing(Optimizer(OptimizerSettings(**shared), optimizer)):
        # A generator has this part only with a model.
        Regenerator(settings, None, None, generator)
        found += [*generator.registry.collect(), *optimizer.registry.collect()]
    # These have no series, and so show no labels, until a batch has an outcome.
    store = Store(10, 10)
    store.add_verdict(verdict("b"))
    store.add_outcome("billing", Outcome(batch="b", outcome="failed"), Position(0, 0, 1))
    store.add_verdict(verdict("inferred"))
    store.infer("billing", "inferred", "commit")
    watcher, policy = Watcher(OptimizerSettings(**shared), store), {"infer_outcomes": True, "dead_letters": "refused"}
    live = LiveSuite(task="billing", owner="team", source=scene.source, version="v", number=1, policy=policy)
    watcher.look(SimpleNamespace(live={"billing": live}, live_suite=lambda _: None))
    # These have none until a task has a reference topic.
    ValidatorMetrics(of_references := CollectorRegistry()).measure_references({"customers": 0})
    collectors = (
        of_references,
        watcher,
        StoreCollector(store),
        ProcessCollector(registry=None),
    )
    return found + [family for collector in collectors for family in collector.collect()]


@pytest.fixture(scope="module")
def exported(families):
    """For each series name, the values of each label."""
    series = {"up": {}}
    for sample in (sample for family in families for sample in family.samples):
        labels = series.setdefault(sample.name, defaultdict(set))
        for label, value in sample.labels.items():
            labels[label].add(value)
    return series


def unknown_names(query, caption, exported):
    grouping = r"\b(?:by|on|without|ignoring) \(([^)]*)\)"
    named = re.findall(r"\w+", " ".join(re.findall(grouping, query)))
    named += re.findall(r"{{ ?(?:\$labels\.)?(\w+) ?}}", caption)
    selectors = re.sub(rf"{grouping}|\[.*?\]|\b(?:and|or|unless|offset|bool)\b", " ", query)
    unknown, available = set(), set(TARGET_LABELS)
    for metric, matchers in re.findall(r"\b([a-z_]\w*)\b(?! *\()(?:{(.*?)})?", selectors):
        if metric not in exported:
            unknown.add(metric)
            continue
        available |= exported[metric].keys()
        for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            if label not in TARGET_LABELS | exported[metric].keys():
                unknown.add(label)
            elif label not in TARGET_LABELS and not values.startswith("$"):
                unknown |= set(values.split("|")) - exported[metric][label]
    return unknown | (set(named) - available)


@pytest.mark.kafka
def test_queries_name_only_metrics_labels_and_values_that_are_exported(exported):
    queries = [*dashboard_queries(), *((rule["expr"], rule["annotations"]["summary"]) for rule in ALERTS.values())]
    assert {query: names for query, caption in queries if (names := unknown_names(query, caption, exported))} == {}


@pytest.mark.kafka
def test_a_wrong_name_would_be_noticed(exported):
    query = 'sum by (topic) (rate(prismadv_rows_total{decision="pass|drop", mode="off"}[1m])) or prismadv_rows'
    assert unknown_names(query, "{{source}}", exported) == {"topic", "drop", "mode", "prismadv_rows", "source"}


@pytest.mark.kafka
def test_the_manual_lists_every_metric_once_with_its_labels(families):
    real = defaultdict(set)
    for family in families:
        if family.name.startswith("prismadv_"):
            name = f"{family.name}_total" if family.type == "counter" else family.name
            real[name] |= {label for sample in family.samples for label in sample.labels} - {"le"}
    rows = re.findall(r"^- `(prismadv_\w+)(.*?)`", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)
    assert {name: set(re.findall(r"\w+", labels)) for name, labels in rows} == real
    assert len(rows) == len(real)


def test_the_dashboards_queries_parse(tmp_path):
    queries = [re.sub(r"\$__(rate_interval|range)", "5m", query) for query, _ in dashboard_queries()]
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yaml")


def test_the_dashboard_follows_its_variables():
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"] if "targets" in panel} == {"${datasource}"}
    used = {name for target in TARGETS for name in re.findall(r"\$([a-z]\w*)", target["expr"])}
    assert used | {"datasource"} == VARIABLES.keys() == {"datasource", "namespace", "task"}
