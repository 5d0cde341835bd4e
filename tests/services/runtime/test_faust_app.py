import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from prismadv_services.runtime.faust_app import run_app
from prismadv_services.runtime.process import Runtime
from prismadv_services.settings import ServiceSettings
from tests.support.kafka import eventually


def test_an_agent_that_hangs_is_unhealthy_until_it_goes_on():
    runtime, freed = Runtime(), Event()

    def hang(_):
        freed.wait()

    with ThreadPoolExecutor(1) as pool:
        settings = ServiceSettings(broker="unused.invalid:1")
        app = pool.submit(asyncio.run, run_app("test", settings, runtime, [hang], iter([(hang, "item")]), 0.1))
        try:
            eventually(lambda: not runtime.is_healthy())
            freed.set()
            eventually(runtime.is_healthy)
        finally:
            freed.set()
            runtime.stopping.set()
    assert app.exception() is None
