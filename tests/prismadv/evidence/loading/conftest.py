import pytest


@pytest.fixture
def tree(tmp_path):
    """Writes files with no repository above them, and returns the first."""

    def written(files):
        for name, text in files.items():
            (file := tmp_path / "work" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        return tmp_path / "work" / next(iter(files))

    return written
