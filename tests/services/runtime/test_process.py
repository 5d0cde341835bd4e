from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from prismadv_services.runtime.process import Runtime, serve_http
from prismadv_services.settings import ConfigError


def status(port, path):
    try:
        return urlopen(f"http://127.0.0.1:{port}{path}").status
    except HTTPError as error:
        return error.code


def test_the_checks_follow_the_runtime():
    runtime = Runtime()
    with serve_http("127.0.0.1", 0, runtime) as port:
        assert [status(port, path) for path in ("/healthz", "/readyz", "/metrics", "/")] == [200, 503, 200, 404]
        runtime.ready.set()
        runtime.beat(within=0)
        assert [status(port, path) for path in ("/healthz", "/readyz")] == [503, 200]
        with pytest.raises(ConfigError, match="cannot listen"), serve_http("127.0.0.1", port, runtime):
            pass
