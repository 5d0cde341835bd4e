"""Create the topic `parcels`, and send it the rows of CSV files as JSON: python feed.py [FILE...]"""

import json
import os
import sys

import polars as pl
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

cluster = {"bootstrap.servers": os.environ.get("PRISMADV_BROKER", "localhost:9092")}
admin = AdminClient(cluster)
if "parcels" not in admin.list_topics(timeout=10).topics:
    admin.create_topics([NewTopic("parcels", 1)])["parcels"].result()
producer = Producer(cluster)
for file in sys.argv[1:]:
    for parcel in pl.read_csv(file).iter_rows(named=True):
        producer.produce("parcels", json.dumps(parcel))
producer.flush()
