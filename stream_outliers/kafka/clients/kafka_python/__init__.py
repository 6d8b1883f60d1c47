"""The client interface on kafka-python."""

from stream_outliers.kafka.clients.kafka_python.browser import KafkaPythonBrowser
from stream_outliers.kafka.clients.kafka_python.member import KafkaPythonMember
from stream_outliers.kafka.clients.kafka_python.sender import KafkaPythonSender
from stream_outliers.kafka.clients.kafka_python.shared import KafkaPythonConnector


class KafkaPythonClient(KafkaPythonConnector):
    RESERVED = frozenset(
        {"enable_auto_commit", "auto_offset_reset", "acks", "group_id", "transactional_id"}
        | {"partition_assignment_strategy", "session_timeout_ms"}
    )

    def member(self) -> KafkaPythonMember:
        return KafkaPythonMember(self)

    def sender(self) -> KafkaPythonSender:
        return KafkaPythonSender(self)

    def browser(self) -> KafkaPythonBrowser:
        return KafkaPythonBrowser(self)
