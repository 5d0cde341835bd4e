import re
from pathlib import Path

import pytest
import yaml

from tests.monitoring.shipped import ALERTS, ROOT, RULES, promtool

# As text throughout: YAML would take the series `0x40` for a hexadecimal number.
CASES = yaml.load(Path(__file__).with_name("alert_cases.yaml").read_text(), yaml.BaseLoader)


def promtool_test(alert, name, case):
    rule, labels = ALERTS[alert], case.get("labels", CASES[alert].get("labels", {}))
    annotations = {
        key: re.sub(r"{{ \$labels\.(\w+) }}", lambda match: labels[match[1]], text)
        for key, text in rule["annotations"].items()
    }
    expected = {"fires": [{"exp_labels": labels | rule["labels"], "exp_annotations": annotations}], "quiet": []}
    test = {
        "name": name,
        "interval": "1m",
        "input_series": [{"series": series, "values": values} for series, values in case["series"].items()],
        "alert_rule_test": [
            {"alertname": alert, "eval_time": f"{minute}m", "exp_alerts": alerts}
            for state, alerts in expected.items()
            for minute in case.get(state, [])
        ],
    }
    if "fires" not in case:
        ever = f'count_over_time(ALERTS{{alertname="{alert}", alertstate="firing"}}[1d])'
        test["promql_expr_test"] = [{"expr": ever, "eval_time": f"{case['quiet'][-1]}m", "exp_samples": []}]
    return test


def test_the_rules_are_valid():
    promtool("check", "rules", "--lint-fatal", RULES)


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_fires_when_it_should_and_only_then(alert, tmp_path):
    cases = CASES[alert]["cases"]
    assert {"fires" in case for case in cases.values()} == {True, False}
    # promtool evaluates every rule that it is given, at every minute of every case.
    (tmp_path / "rule.yaml").write_text(yaml.safe_dump({"groups": [{"name": alert, "rules": [ALERTS[alert]]}]}))
    tests = [promtool_test(alert, name, case) for name, case in cases.items()]
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rule.yaml"], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yaml")


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_links_to_its_runbook_entry_which_gives_its_severity(alert):
    annotations, severity = ALERTS[alert]["annotations"], ALERTS[alert]["labels"]["severity"]
    page, anchor = annotations["runbook"].split("#")
    entries = re.findall(r"^## (\w+)\n\n\*\*(\w+)\.\*\*", (ROOT / page).read_text().lower(), re.MULTILINE)
    assert (anchor, severity) in entries
    assert anchor == alert.lower()
    assert severity in ("critical", "warning", "info")
    assert annotations["summary"]
