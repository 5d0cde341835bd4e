import pytest

from prismadv.validation.engines import create_engine


@pytest.fixture(scope="session", params=["embedded", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    return create_engine(request.param)
