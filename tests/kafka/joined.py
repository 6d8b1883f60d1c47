"""A group member that a test polls itself."""

from contextlib import suppress

from stream_outliers.kafka.clients.interface import BrokerError, Commit
from tests.brokers import wait_for


class Joined:
    """A member, and all that it has been told and given."""

    def __init__(self, client, topic):
        self.member = client.member()
        self.owned, self.beyond, self.offsets, self.failures = set(), [], [], []
        self.joins, self.losses = [], []
        self.member.subscribe([topic], self)

    def assigned(self, partitions):
        self.owned.update(partitions)
        self.joins.append(partitions)

    def revoked(self, partitions):
        self.owned.difference_update(partitions)
        self.member.commit(dict.fromkeys(partitions, Commit(0, "on revocation")), wait=True)

    def lost(self, partitions):
        self.losses += partitions
        self.owned.difference_update(partitions)

    def failed(self, error):
        self.failures.append(str(error))

    def out_of_range(self, partition):
        self.beyond.append(partition)

    def poll(self):
        for records in self.member.poll(0.05):
            self.offsets += records.offsets.tolist()

    def until(self, condition):
        wait_for(lambda: self.poll() or condition(), pause=0)

    def start(self, partition, offset):
        def started():
            with suppress(BrokerError):
                self.member.start(partition, offset)
                return True

        self.until(started)

    def close(self):
        self.revoked = self.lost
        self.member.close()
