import pytest

from prismadv.assessment.scores import Counts
from prismadv.errors import InputError
from prismadv.generation import generate_suite
from prismadv.research.bench.icd import CASES, TARGET_ONLY, WHOLE_SUITE, read_cases, score_icd

BASE = """
SIZE = 3

class Parcels:
    def sample_data(self):
        weights = [2.0] * SIZE
        return {"weight": weights, "tag": [f"p{i}" for i in range(SIZE)]}

    def downstream_code(self):
        return "df['scale'] = np.log(df['weight'])"

    def data_to_reject(self):
        pass
"""
CASE = """
class Light(Parcels):
    def target_column(self):
        return "tag"

    def data_to_pass(self):
        return pd.DataFrame({**self.sample_data(), "tag": ["a", np.nan] + [float("nan")]})

    def data_to_reject(self):
        data = super().sample_data().copy()
        data["weight"][0] = -1
        return data
"""


def clone(root, case=CASE):
    (root / CASES).mkdir(parents=True)
    (root / CASES / "base.py").write_text(BASE)
    (root / CASES / "light.py").write_text(case)
    return root


def test_a_case_is_read_through_its_base(tmp_path):
    [case] = read_cases(clone(tmp_path))
    assert case.content.to_pass.frame["tag"].to_list() == ["a", None, None]
    assert case.content.to_reject.frame["weight"].to_list() == [-1, 2, 2]
    assert case.content.sample.frame["weight"].to_list() == [2, 2, 2]


def test_the_target_figure_ignores_other_columns(tmp_path):
    scores = score_icd(clone(tmp_path), generate_suite, lambda line: None)
    assert scores == {WHOLE_SUITE: Counts(passed=1, rejected=1), TARGET_ONLY: Counts(passed=1, missed=1)}


def test_a_case_that_needs_running_is_named_and_counts_as_two_errors(tmp_path):
    marker, lines = tmp_path / "marker", []
    root = clone(tmp_path, CASE.replace('return "tag"', f"return open({str(marker)!r}, 'w')"))
    assert score_icd(root, generate_suite, lines.append)[WHOLE_SUITE] == Counts(false_alarms=1, missed=1)
    assert "light: unreadable" in lines[0]
    assert not marker.exists()


def test_a_folder_without_cases_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no cases"):
        read_cases(tmp_path)
