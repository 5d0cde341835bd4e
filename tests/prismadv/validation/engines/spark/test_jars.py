from concurrent.futures import ThreadPoolExecutor

import pytest

from prismadv.errors import EngineError
from prismadv.validation.engines.spark.jars import DEEQU, deequ_jars, resolve_jars


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.mark.spark
def test_concurrent_callers_get_one_whole_folder_that_then_needs_no_maven(monkeypatch):
    with ThreadPoolExecutor() as pool:
        [folder] = set(pool.map(lambda _: resolve_jars([DEEQU], transitive=False), range(2)))
    assert [jar.name for jar in folder.iterdir()] == ["deequ-2.0.7-spark-3.5.jar"]
    monkeypatch.setenv("PATH", "")
    assert resolve_jars([DEEQU], transitive=False) == folder


def test_a_missing_maven_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(EngineError, match="mvn is not on PATH"):
        resolve_jars([DEEQU], transitive=False)


def test_a_local_folder_replaces_maven(tmp_path, monkeypatch):
    monkeypatch.setenv("PRISMADV_DEEQU_JARS", str(tmp_path))
    with pytest.raises(EngineError, match="holds no jar"):
        deequ_jars()
    (tmp_path / "deequ.jar").touch()
    assert deequ_jars() == [tmp_path / "deequ.jar"]
