"""Messages in each format, for `decoding`. Each table of them begins with flat JSON."""

import base64
import io
import json
import random
import uuid
from datetime import UTC, datetime

import fastavro
from google.protobuf import descriptor_pb2, message_factory, timestamp_pb2
from msgspec.json import encode

_SMALL = {"device": "string", "ts": "long", "f0": "double"}
_PAYMENT = {"id": "string", "ts": "time", "card": "string", "merchant": "string"}
_PAYMENT |= {"status": "string", "amount": "double", "tip": "nullable", "items": "long"}
_AVRO = {
    "time": {"type": "long", "logicalType": "timestamp-millis"},
    "nullable": ["null", "double"],
}
_PROTOBUF = {"string": "STRING", "long": "INT64", "double": "DOUBLE", "nullable": "DOUBLE"}
_MEASUREMENTS = {
    "cpu": [f"usage_{part}" for part in ("idle", "user", "system", "iowait", "irq", "steal")],
    "mem": ["used", "free", "cached", "used_percent"],
    "disk": ["used", "free", "inodes_used", "used_percent"],
}

SCHEMAS = {}  # by id, as a registry would send them


def _frame(schema):
    SCHEMAS[len(SCHEMAS) + 1] = schema
    return b"\0" + len(SCHEMAS).to_bytes(4)


def _as_avro(kinds, rows):
    fields = [{"name": name, "type": _AVRO.get(kind, kind)} for name, kind in kinds.items()]
    schema = {"type": "record", "name": "R", "fields": fields}
    frame, parsed = _frame({"schema": json.dumps(schema)}), fastavro.parse_schema(schema)
    for row in rows:
        fastavro.schemaless_writer(buffer := io.BytesIO(), parsed, row)
        yield frame + buffer.getvalue()


def _as_protobuf(kinds, rows):
    times = descriptor_pb2.FileDescriptorProto.FromString(timestamp_pb2.DESCRIPTOR.serialized_pb)
    file = descriptor_pb2.FileDescriptorProto(
        name="r.proto", syntax="proto3", dependency=[times.name]
    )
    message = file.message_type.add(name="R")
    for number, (name, kind) in enumerate(kinds.items(), 1):
        field = message.field.add(
            name=name, number=number, type=f"TYPE_{_PROTOBUF.get(kind, 'MESSAGE')}"
        )
        if kind == "time":
            field.type_name = ".google.protobuf.Timestamp"
    described = base64.b64encode(file.SerializeToString()).decode()
    frame = _frame({"schema": described, "schemaType": "PROTOBUF"}) + b"\0"
    kind = message_factory.GetMessages([times, file])["R"]
    return [frame + kind(**row).SerializeToString() for row in rows]


def smallest(events):
    """A key, a time and one field."""
    shapes = {
        "flat JSON": lambda e: e,
        "nested JSON": lambda e: {"device": e["device"], "ts": e["ts"], "data": {"f0": e["f0"]}},
        "numbers in strings": lambda e: e | {"f0": str(e["f0"])},
        "a bare number": lambda e: e["f0"],
        "name/value pair": lambda e: {"device": e["device"], "name": "f0", "value": e["f0"]},
        "Telegraf JSON": lambda e: {
            "name": "pump",
            "tags": {"device": e["device"]},
            "fields": {"f0": e["f0"]},
            "timestamp": e["ts"],
        },
        "SenML": lambda e: [{"bn": e["device"], "bt": e["ts"] / 1000, "n": "f0", "v": e["f0"]}],
        "CloudEvents": lambda e: {"specversion": "1.0", "source": "/a", "id": "1", "data": e},
        "Debezium": lambda e: {"before": None, "after": e, "op": "c", "ts_ms": e["ts"]},
    }
    cases = {name: [encode(shape(e)) for e in events] for name, shape in shapes.items()}
    return cases | {
        "flat JSON, 1% damaged": [
            payload[: None if row % 100 else 20] for row, payload in enumerate(cases["flat JSON"])
        ],
        "line protocol": ["pump,device={device} f0={f0} {ts}".format(**e).encode() for e in events],
        "Avro": list(_as_avro(_SMALL, events)),
        "Protobuf": _as_protobuf(_SMALL, events),
    }


def _payment(chance, row):
    return {
        "id": str(uuid.UUID(int=chance.getrandbits(128))),
        "ts": datetime.fromtimestamp(1_800_000_000 + row / 50, UTC),
        "card": f"card-{chance.randrange(10**6)}",
        "merchant": f"shop-{chance.randrange(300)}",
        "status": chance.choice(["approved"] * 9 + ["declined"]),
        "amount": round(chance.lognormvariate(3, 1), 2),
        "tip": chance.choice([None, 1.5, 2.0]),
        "items": chance.randrange(1, 9),
    }


def _change(chance, payment):
    """Mostly inserts, with updates and a few deletions."""
    operation, millis = chance.choices("cud", [80, 18, 2])[0], int(payment["ts"].timestamp() * 1000)
    source = {"version": "3.0.0.Final", "connector": "postgresql", "name": "shop", "ts_ms": millis}
    source |= {"snapshot": "false", "db": "shop", "schema": "public", "table": "payments"}
    return {
        "before": None if operation == "c" else payment,
        "after": None if operation == "d" else payment,
        "source": source | {"txId": millis % 10**6, "lsn": millis * 8, "xmin": None},
        "op": operation,
        "ts_ms": millis + 3,
        "transaction": None,
    }


def _connect_schema(value):
    if not isinstance(value, dict):
        return {"type": "string" if isinstance(value, str) else "double", "optional": True}
    fields = [_connect_schema(item) | {"field": name} for name, item in value.items()]
    return {"type": "struct", "fields": fields, "optional": True}


def _metric(chance, row):
    name, host = chance.choice(list(_MEASUREMENTS)), f"web-{chance.randrange(2000)}"
    values = {
        field: round(chance.uniform(0, 100), chance.choice([0, 6])) for field in _MEASUREMENTS[name]
    }
    tags = {"host": host, "region": "eu-west"} | ({} if name == "mem" else {name: f"{name}0"})
    return {"fields": values, "name": name, "tags": tags, "timestamp": 1_800_000_000 + row // 50}


def _line(metric):
    tags, fields = (
        ",".join(f"{k}={v}" for k, v in metric[part].items()) for part in ("tags", "fields")
    )
    return f"{metric['name']},{tags} {fields} {metric['timestamp']}000000000".encode()


def realistic(count):
    """Payments of eight members, one nullable, and three kinds of metric from 2,000 hosts."""
    chance = random.Random(0)
    payments = [_payment(chance, row) for row in range(count)]
    metrics = [_metric(chance, row) for row in range(count)]
    changes = [_change(chance, payment) for payment in payments]
    schema = _connect_schema(changes[0] | {"before": payments[0], "after": payments[0]})
    event = {"specversion": "1.0", "type": "com.example.payment", "source": "/checkout"}
    documents = {
        "payments, flat JSON": payments,
        "payments, CloudEvents": [
            event | {"id": one["id"], "subject": one["card"], "time": one["ts"], "data": one}
            for one in payments
        ],
        "payments, Debezium": changes,
        "payments, Debezium with its schema": [
            {"schema": schema, "payload": one} for one in changes
        ],
        "metrics, Telegraf JSON": metrics,
        "pairs of 20 names": [
            {
                "ts": one["ts"],
                "name": f"tag{chance.randrange(20)}",
                "value": one["amount"],
                "unit": "V",
            }
            for one in payments
        ],
        "CloudEvents, ten optional members": [
            event | {"data": {f"f{at}": one["amount"] for at in range(10) if chance.random() < 0.7}}
            for one in payments
        ],
    }
    return {name: list(map(encode, each)) for name, each in documents.items()} | {
        "metrics, line protocol": list(map(_line, metrics)),
        "payments, Avro": list(_as_avro(_PAYMENT, payments)),
        "payments, Protobuf": _as_protobuf(_PAYMENT, payments),
    }
