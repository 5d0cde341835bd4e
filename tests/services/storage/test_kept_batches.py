import os
from pathlib import Path

from prismadv_services.storage.kept_batches import keep_batch, load_batch, prune

FORMATS = str(Path(__file__).parents[2] / "fixtures/formats")


def test_format_1_opens_with_its_odd_values():
    table = load_batch(FORMATS, "batches/rides@0-0-1.parquet")
    assert table.frame["km"].to_list() == ["1.5", "2"]
    assert table.arrived_as["km"].to_list() == ["number", "text"]


def test_a_name_cannot_leave_the_folder_and_a_broken_file_is_no_batch(tmp_path):
    name = keep_batch(str(tmp_path), "rides", 0, (0, 0), [b"{}"])
    assert load_batch(str(tmp_path / "batches"), f"batches/../../{name}") is None
    (tmp_path / name).write_bytes(b"PAR1")
    assert load_batch(str(tmp_path), name) is None


def test_the_old_and_the_surplus_go_unless_spared(tmp_path):
    names = [keep_batch(str(tmp_path), "rides", 0, (at, at), [b"{}"]) for at in range(5)]
    for age, name in enumerate(names):
        written = (tmp_path / name).stat().st_mtime - 100 * age
        os.utime(tmp_path / name, (written, written))
    assert prune(str(tmp_path), 250, 2**30, spare=[names[4]]) == 1
    assert prune(str(tmp_path), 250, 2 * (tmp_path / names[0]).stat().st_size, spare=[names[4]]) == 2
    assert [load_batch(str(tmp_path), name) is not None for name in names] == [True, False, False, False, True]
