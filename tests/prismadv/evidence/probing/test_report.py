import json
from pathlib import Path

import pytest

from prismadv.evidence.probing.report import ProbeReport


def test_format_1_opens():
    report = ProbeReport.model_validate_json((Path(__file__).parents[3] / "fixtures/formats/probes.1.json").read_text())
    assert (report.findings[0].values, report.findings[0].safe) == ((121,), 120)
    assert ProbeReport.model_validate_json(report.model_dump_json()) == report


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_report_is_written_with_the_keys_of_its_own_format(version):
    text = (Path(__file__).parents[3] / f"fixtures/formats/probes.{version}.json").read_text()
    assert ProbeReport.model_validate_json(text).model_dump(mode="json") == json.loads(text)
