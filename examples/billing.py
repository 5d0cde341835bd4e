"""An ordinary Kafka consumer, which bills the next orders and stops: python billing.py TOPIC COUNT"""

import json
import os
import sys

from confluent_kafka import Consumer

VAT = {"DE": 0.19, "FR": 0.20, "NL": 0.21}

cluster = {"bootstrap.servers": os.environ.get("PRISMADV_BROKER", "localhost:9092")}
reading = {"group.id": "billing", "auto.offset.reset": "earliest", "isolation.level": "read_committed"}
consumer = Consumer(cluster | reading | {"enable.auto.commit": False})
consumer.subscribe([sys.argv[1]])

for message in consumer.consume(int(sys.argv[2])):
    order = json.loads(message.value())
    if order["type"] == "placed":
        net = sum(item["quantity"] * item["price"] for item in order["items"])
        print(order["id"], "costs", round(net * (1 + VAT[order["customer"]["country"]]), 2))

consumer.commit(asynchronous=False)
consumer.close()
