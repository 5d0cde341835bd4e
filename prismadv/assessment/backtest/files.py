"""What a backtest leaves behind: its result, outcomes for calibration, and JUnit XML."""

import csv
import io
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from prismadv.assessment.backtest.result import RESULT_FILE, Backtest, load_backtest
from prismadv.errors import InputError, os_errors
from prismadv.evidence.probing.inputs import place
from prismadv.suites.wording import printable

BATCHES, _OUTCOMES = "batches", "outcomes.csv"


def earlier_files(folder: Path) -> list[Path]:
    """What saving would replace. Files that no backtest wrote are refused."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if (folder / RESULT_FILE).exists():
        names = {trial.name for trial in load_backtest(folder).trials}
        batches = [file for file in (folder / BATCHES).glob("*") if file.name in names]
        # Of a batch of several tables, the files come before their folder.
        within = [file for batch in batches if batch.is_dir() and not batch.is_symlink() for file in batch.iterdir()]
        return [*within, *batches, folder / _OUTCOMES, folder / RESULT_FILE]
    for name in (_OUTCOMES, BATCHES):
        if (folder / name).exists():
            raise InputError(f"{folder / name} is not from a backtest; choose another folder")
    return []


def save_backtest(backtest: Backtest, batches: Path, folder: Path) -> None:
    outcomes = io.StringIO()
    rows = [(f"{BATCHES}/{trial.name}", backtest.outcome_of(trial)) for trial in backtest.trials]
    csv.writer(outcomes, lineterminator="\n").writerows([("batch", "outcome"), *rows])
    with os_errors(f"cannot write to {folder}"):
        for file in earlier_files(folder):
            if file.is_dir() and not file.is_symlink():
                file.rmdir()
            else:
                file.unlink(missing_ok=True)
        (folder / BATCHES).mkdir(parents=True, exist_ok=True)
        (folder / RESULT_FILE).write_text(backtest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        for trial in backtest.trials:
            place(batches / trial.name, folder / BATCHES / trial.name)
        (folder / _OUTCOMES).write_text(outcomes.getvalue(), encoding="utf-8")


def junit_xml(backtest: Backtest, max_misses: int = 0, max_false_alarms: int | None = None) -> bytes:
    """A test case for each batch. Errors within their tolerance are skipped, so that it agrees with the exit status."""
    failing = backtest.failing_grades(max_misses, max_false_alarms)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"backtest.{backtest.task}", tests=str(len(backtest.trials)), errors="0")
    for trial in backtest.trials:
        name = printable(f"{Path(trial.name).stem}: {trial.fault}")
        case = SubElement(suite, "testcase", classname=f"backtest.{backtest.task}", name=name)
        if trial.grade not in ("caught", "passed"):
            place = f" (line {trial.line})" if trial.line else ""
            message = printable(f"{trial.grade}: {trial.detail or 'no harm was seen'}{place}")
            SubElement(case, "failure" if trial.grade in failing else "skipped", message=message).text = message
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
