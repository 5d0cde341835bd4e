"""The product's own Spark session, started once for the whole test run."""

import pytest


@pytest.fixture(scope="session")
def spark():
    from prismadv.validation.engines.spark.session import spark_session

    return spark_session()
