import polars as pl
import pytest

from prismadv.evidence.probing.boundary import find_boundary
from prismadv.evidence.probing.damage import Baseline, Observation
from prismadv.evidence.probing.runner import Remark, Run

SAMPLE = pl.DataFrame({"x": range(20)})
ROWS = [f"{x},{x * 1.5}" for x in range(20)]


def wrote(rows, **more):
    return Run("succeeded", files={"out.csv": "\n".join(["x,y", *rows]).encode()}, **more)


@pytest.mark.parametrize(
    ("run", "effect", "influence"),
    [
        (wrote(ROWS), "none", "none"),
        (wrote([row.replace(",", ".0,") for row in ROWS]), "none", "none"),
        (wrote([",0", *ROWS[1:]]), "none", "copied"),
        (wrote(["0,7", *ROWS[1:]]), "none", "computed"),
        (wrote([",", *ROWS[1:]]), "damage", "computed"),
        (wrote(["0,-inf", *ROWS[1:]]), "damage", "computed"),
        (wrote([ROWS[0], *ROWS]), "damage", "computed"),
        (wrote(ROWS[1:]), "warning", "computed"),
        (wrote([f"{x},{x / 1000}" for x in range(20)]), "warning", "computed"),
        (wrote(ROWS, warnings=(Remark("RuntimeWarning: overflow", 3),)), "warning", "computed"),
        (wrote(ROWS, warnings=(Remark("FutureWarning: soon", 3),)), "none", "none"),
        (Run("succeeded"), "warning", "computed"),
    ],
)
def test_what_a_changed_output_means(run, effect, influence):
    seen = Baseline(wrote(ROWS), wrote(ROWS), SAMPLE).compare(run, ["x"], 1)
    assert (seen.effect, seen.influence) == (effect, influence)


@pytest.mark.parametrize("text", ['{"total": {"mean": %s}}', "The mean is %s."])
def test_printed_results_count(text):
    clean, broken = (Run("succeeded", stdout=text % value) for value in ("1.5", "NaN"))
    assert Baseline(clean, clean, SAMPLE).compare(broken, ["x"], 1).effect == "damage"


def test_noise_or_silence_proves_no_lack_of_influence():
    noisy = [wrote([f"{x},{x + shift}" for x in range(20)]) for shift in (100, 200, 300)]
    assert Baseline(*noisy[:2], SAMPLE).compare(noisy[2], ["x"], 1) == Observation("none", influence="unknown")
    silent = Run("succeeded")
    assert Baseline(silent, silent, SAMPLE).compare(silent, ["x"], 1).influence == "unknown"


@pytest.mark.parametrize(
    ("safe", "harmful", "is_whole", "harms", "found"),
    [
        (64, 10_000, True, lambda x: x > 120, (120, 121)),
        (64, 10_000, True, lambda x: x >= 256, (255, 256)),
        (3.5, 1000.0, False, lambda x: x > 20, (20, 20.001)),
        (3.5, -100.0, False, lambda x: x <= -1, (-0.999, -1)),
        (3.5, -100.0, False, lambda x: x < 0, (0, -0.001)),
    ],
)
def test_the_boundary_is_found(safe, harmful, is_whole, harms, found):
    assert find_boundary(safe, harmful, is_whole, harms) == found


def test_a_gap_in_a_new_group_is_only_a_doubt():
    groups = wrote(["a,1.5", "b,2.5"])
    assert Baseline(groups, groups, SAMPLE).compare(wrote(["a,1.5", "b,2.5", "c,"]), ["x"], 1).effect == "warning"
