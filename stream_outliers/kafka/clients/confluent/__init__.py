"""The client interface on confluent-kafka (librdkafka)."""

from stream_outliers.kafka.clients.confluent.browser import ConfluentBrowser
from stream_outliers.kafka.clients.confluent.member import ConfluentMember
from stream_outliers.kafka.clients.confluent.sender import ConfluentSender
from stream_outliers.kafka.clients.confluent.shared import ConfluentConnector


class ConfluentClient(ConfluentConnector):
    RESERVED = frozenset(
        {"enable.auto.commit", "auto.offset.reset", "acks", "request.required.acks", "group.id"}
        | {"transactional.id", "partition.assignment.strategy"}
        | {"session.timeout.ms", "enable.partition.eof", "delivery.report.only.error"}
    )

    def member(self) -> ConfluentMember:
        return ConfluentMember(self)

    def sender(self) -> ConfluentSender:
        return ConfluentSender(self)

    def browser(self) -> ConfluentBrowser:
        return ConfluentBrowser(self)
