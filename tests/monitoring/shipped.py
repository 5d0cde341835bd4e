"""The shipped rules and dashboard, and promtool."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.support.tools import tool

ROOT = Path(__file__).parents[2]
RULES = ROOT / "helm/prismadv/files/alerts.yaml"
ALERTS = {rule["alert"]: rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]}
DASHBOARD = json.loads((RULES.parent / "dashboard.json").read_text())


def promtool(*arguments):
    done = subprocess.run([tool("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
