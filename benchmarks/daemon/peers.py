"""The loops that people write today, and the floor. Each runs until it is killed.

python peers.py NAME BROKERS TOPIC GROUP ALERTS_TOPIC
"""

import gc
import json
import sys
from collections import defaultdict


def half_space_trees():
    """A function from an event to its alert, or None, with one river model for each key."""
    from river import anomaly

    models = defaultdict(lambda: anomaly.HalfSpaceTrees(limits={"value": (0, 120)}, seed=0))

    def judge(event):
        model, features = models[event["device"]], {"value": event["value"]}
        score = model.score_one(features)
        model.learn_one(features)
        return event | {"score": score} if score > 0.99 else None

    return judge


def confluent_consumer(brokers, topic, group):
    from confluent_kafka import Consumer

    settings = {"bootstrap.servers": brokers, "group.id": group, "auto.offset.reset": "earliest"}
    settings |= {"auto.commit.interval.ms": 500, "fetch.queue.backoff.ms": 10}
    consumer = Consumer(settings)
    consumer.subscribe([topic])
    return consumer


def confluent(brokers, topic, group, alerts_topic):
    from confluent_kafka import Producer

    consumer, judge = confluent_consumer(brokers, topic, group), half_space_trees()
    producer = Producer({"bootstrap.servers": brokers})
    while True:
        for message in consumer.consume(1000, 0.1):
            if alert := judge(json.loads(message.value())):
                producer.produce(alerts_topic, json.dumps(alert), message.key())
        producer.poll(0)


def kafka_python(brokers, topic, group, alerts_topic):
    from kafka import KafkaConsumer, KafkaProducer

    connection = {"bootstrap_servers": brokers}
    reading = {"auto_offset_reset": "earliest", "auto_commit_interval_ms": 500}
    consumer = KafkaConsumer(topic, group_id=group, **connection, **reading)
    producer, judge = KafkaProducer(**connection), half_space_trees()
    while True:
        for messages in consumer.poll(100).values():
            for message in messages:
                if alert := judge(json.loads(message.value)):
                    producer.send(alerts_topic, json.dumps(alert).encode(), message.key)


def quix(brokers, topic, group, alerts_topic):
    """The models stay in memory: Quix's own state would cost it more."""
    from quixstreams import Application

    app = Application(
        brokers,
        consumer_group=group,
        auto_offset_reset="earliest",
        commit_interval=1,
        loglevel="ERROR",
    )
    events = app.dataframe(app.topic(topic))
    events.apply(half_space_trees()).filter(bool).to_topic(app.topic(alerts_topic))
    app.run()


def quix_count(brokers, topic, group, alerts_topic):
    from quixstreams import Application

    app = Application(
        brokers,
        consumer_group=group,
        auto_offset_reset="earliest",
        commit_interval=1,
        loglevel="ERROR",
    )
    events = app.topic(topic, timestamp_extractor=lambda event, *_: 1000 * event["ts"])
    counts = app.dataframe(events).tumbling_window(900_000, grace_ms=300_000).count().final()
    counts.to_topic(app.topic(alerts_topic))
    app.run()


def floor(brokers, topic, group, alerts_topic):
    """Only consuming, and decoding into arrays."""
    import msgspec
    import numpy as np

    class Event(msgspec.Struct, gc=False):
        device: str
        ts: int
        value: float

    consumer, decode = confluent_consumer(brokers, topic, group), msgspec.json.Decoder(Event).decode
    gc.disable()
    slots = defaultdict(lambda: len(slots))
    while True:
        events = [decode(message.value()) for message in consumer.consume(10_000, 0.1)]
        np.array([slots[event.device] for event in events])
        np.array([event.ts for event in events])
        np.array([event.value for event in events])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
