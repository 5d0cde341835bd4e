import pytest

from tests.helm.container import bake_jars


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    """Stands for the image's /opt/prismadv."""
    folder = tmp_path_factory.mktemp("image")
    bake_jars(folder)
    return folder
