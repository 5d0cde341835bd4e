"""Create the topic `orders`, and send it each line of standard input: python feed.py < orders.jsonl"""

import os
import sys

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

cluster = {"bootstrap.servers": os.environ.get("PRISMADV_BROKER", "localhost:9092")}
admin = AdminClient(cluster)
if "orders" not in admin.list_topics(timeout=10).topics:
    admin.create_topics([NewTopic("orders", 1)])["orders"].result()
producer = Producer(cluster)
for line in sys.stdin:
    producer.produce("orders", line.strip())
producer.flush()
