"""The process that holds the validator's one JVM, so that the JVM can be killed and started again."""

from functools import cache

from prismadv.validation.engines.spark.session import spark_cause
from prismadv.validation.engines.spark.sharing import SparkHost
from prismadv_services.runtime.children import Message, answer_parent

_host = cache(SparkHost)


def _answer(request: Message, _body: bytes) -> Message:
    try:
        match request.pop("do"):
            case "open":
                return _host().open_door()
            case "close":
                return {"is_closed": _host().close_door(**request)}
            case _:
                return {} if _host().is_running() else {"failure": "Spark has stopped"}
    except Exception as error:
        return {"failure": spark_cause(error)}


if __name__ == "__main__":
    answer_parent(_answer)
