from pathlib import Path

from prismadv.probing.report import ProbeReport


def test_format_1_opens():
    report = ProbeReport.model_validate_json((Path(__file__).parents[2] / "fixtures/formats/probes.1.json").read_text())
    assert (report.findings[0].values, report.findings[0].safe) == ((121,), 120)
    assert ProbeReport.model_validate_json(report.model_dump_json()) == report
