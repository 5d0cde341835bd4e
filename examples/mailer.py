"""A second consumer of the topic `orders`, which tells each customer what became of an order."""

import json
import os

from confluent_kafka import Consumer

consumer = Consumer({"bootstrap.servers": os.environ.get("PRISMADV_BROKER", "localhost:9092"), "group.id": "mailer"})
consumer.subscribe(["orders"])

while True:
    order = json.loads(consumer.poll().value())
    if address := order["customer"].get("email"):
        print(f"To {address}: your order {order['id']} is {order['type']}")
