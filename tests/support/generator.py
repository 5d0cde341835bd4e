"""A generator's topics, owners and sample, and ways to talk to it."""

from types import SimpleNamespace
from uuid import uuid4

from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.evidence.task import Task
from prismadv.stream.events import Registration
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv.suites.suite import InputOptions
from prismadv_services.kafka.admin import create_topic
from prismadv_services.storage.location import pack_sample
from prismadv_services.tasks.registration import request_suite
from tests.support.kafka import read_all

CODE = "def process(rows):\n    return [1 / row['n'] for row in rows]\n"
CHANGED = "import math\n\ndef process(rows):\n    return [math.log(row['n']) for row in rows]\n"


class Site(SimpleNamespace):
    def registration(self, name, code=CODE, **fields):
        sample = pack_sample(self.sample, InputOptions(), "red", None)
        task = Task(name=name, file="task.py", code=code)
        return Registration(**{"task": task, "source": self.source, "sample": sample} | fields)

    def ask(self, registration, owner="red"):
        return request_suite(Cluster(self.broker), self.topics, owner, registration, 90)

    def written(self, name):
        messages = read_all(self.broker, self.topics.tasks) + read_all(self.broker, self.topics.suites)
        return [message for message in messages if message.key().decode().partition("/")[0] == name]

    def register(self, *arguments):
        environment = {"PRISMADV_TOPIC_PREFIX": self.topics.prefix, "PRISMADV_STORAGE": self.settings["storage"]}
        return CliRunner().invoke(cli, ["register", "--broker", self.broker, *map(str, arguments)], env=environment)


def prepare(broker, folder):
    topics = Topics(f"g{uuid4().hex[:8]}.")
    source, private = f"{topics.prefix}source", f"{topics.prefix}private"
    create_topic(Cluster(broker), source, 2)
    create_topic(Cluster(broker), private, 2)
    (sample := folder / "sample.csv").write_text("n;note\n1;a\n2;b\n")
    owners = {"red": [source], "blue": [source, private]}
    settings = {"broker": broker, "topic_prefix": topics.prefix, "owners": owners, "storage": str(folder / "storage")}
    return Site(broker=broker, topics=topics, source=source, private=private, sample=sample, settings=settings)
