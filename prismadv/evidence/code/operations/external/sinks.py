"""The libraries that take whatever JSON they are given, so that handing them a record loses nothing."""

import sys

from prismadv.evidence.code.values import Instance, Method, Value
from prismadv.evidence.code.values.derive import maker_of
from prismadv.evidence.code.values.state import State


class _Family:
    def __init__(self, packages: str, verbs: str) -> None:
        self.packages, self.verbs = frozenset(packages.split()), frozenset(verbs.split())


_STORES = _Family(
    """
    aioboto3 aiomysql aioredis aiosqlite arango asyncpg azure beanie boto3 botocore cassandra clickhouse_connect
    clickhouse_driver couchbase couchdb databases django duckdb elasticsearch elasticsearch_dsl firebase_admin
    flask_pymongo flask_sqlalchemy google happybase influxdb influxdb_client meilisearch minio mongoengine motor mysql
    MySQLdb neo4j opensearchpy peewee psycopg psycopg2 pymemcache pymongo pymysql pyodbc pysolr qdrant_client redis
    snowflake sqlalchemy sqlite3 sqlmodel supabase tinydb tortoise valkey
    """,
    """
    add append bulk commit count_documents create delete delete_many delete_one execute exists expire field filter
    filter_by find find_one find_one_and_update get hget hincrby hincrbyfloat hmset hset incr incrby index insert
    insert_many insert_one lpush lrange ltrim publish put put_item put_object replace_one rpush sadd save send_message
    set setex srem tag time update update_item update_many update_one upsert write xadd zadd zincrby zrank zrem
    """,
)
_HTTP = _Family(
    "aiohttp channels fastapi flask_socketio httpx requests socketio starlette urllib3 websocket websockets",
    "delete emit get group_send patch post put request send send_json send_text",
)
_LOGS = _Family(
    "aws_lambda_powertools logging loguru pprint rich sentry_sdk structlog",
    "add_row critical debug error exception info log pprint print success warn warning",
)
_METRICS = _Family(
    "datadog opentelemetry prometheus_client statsd", "add inc incr labels observe set set_attribute tag time"
)
_BROKERS = _Family(
    "aiokafka bytewax confluent_kafka fastkafka faststream faust kafka pika prismadv pykafka quixstreams",
    "produce publish send send_and_wait",
)
_FILES = _Family("aiofiles csv io open pathlib", "write write_text writelines writerow writerows")
_FAMILIES = (_STORES, _HTTP, _LOGS, _METRICS, _BROKERS, _FILES)
VERBS = frozenset[str]().union(*(family.verbs for family in _FAMILIES))
_KNOWN = frozenset(sys.stdlib_module_names).union(*(family.packages for family in _FAMILIES))
# Well-known packages that make no object with such a verb.
_BYSTANDERS = frozenset(
    """
    asgiref attr attrs avro backoff bson celery click dateutil decouple dotenv fastavro flask jsonschema marshmallow
    matplotlib msgpack numpy orjson pandas polars pyarrow pydantic pydantic_settings pyspark pytz scipy simplejson
    sklearn tenacity tqdm typer typing_extensions ujson uvicorn yaml
    """.split()  # noqa: SIM905
)


def takes_anything(state: State, callee: Value, verb: str) -> bool:
    """Where the receiver's origin is not known, the task's imports say what it can be."""
    if verb not in VERBS:
        return False
    receiver = callee.receiver if isinstance(callee, Method) else None
    if (isinstance(receiver, Instance) and receiver.type_name and not receiver.lineage) or _package(callee) in _KNOWN:
        return True
    if _package(callee) in state.imports:
        return False
    imports = {*state.imports, "open"}
    is_imported = any(verb in family.verbs and not family.packages.isdisjoint(imports) for family in _FAMILIES)
    return is_imported and not unresolved(state)


def unresolved(state: State) -> list[str]:
    """The imported packages of which nothing is known."""
    return sorted(state.imports - _KNOWN - _BYSTANDERS)


def is_unresolved(state: State, value: Value) -> bool:
    return _package(value) in unresolved(state)


def _package(value: Value) -> str | None:
    """That of a relative import is empty."""
    maker = maker_of(value)
    return maker.partition(".")[0] if maker else None
