"""Repairs to kafka-python's side of the group protocol. They run on the library's I/O thread."""

from contextlib import suppress
from typing import Any

from kafka import errors
from kafka.coordinator.consumer import ConsumerCoordinator


class RepairedCoordinator(ConsumerCoordinator):
    async def _do_join_and_sync_async(self) -> bytes:
        # If a change of topics began the join, the library forgets it when a poll times out,
        # and then neither finishes it nor sends heartbeats.
        self.request_rejoin()
        # A leader shares out only what it has heard of, and a quick join outruns the first look-up.
        for _ in range(1 + self._cluster.metadata_refresh_in_progress):
            if not self._subscription.subscription <= self._cluster.topics():
                with suppress(errors.KafkaError):  # a topic may well be missing
                    await self._cluster.request_update()
        return await super()._do_join_and_sync_async()

    async def _on_join_complete_async(self, *outcome: Any) -> None:
        await super()._on_join_complete_async(*outcome)
        # Only a leader looks for new partitions, and a static one's successor is never told that
        # it leads (KAFKA-13435).
        if self.group_instance_id and self._assignment_snapshot is None:  # type: ignore[has-type]
            self._assignment_snapshot = self._metadata_snapshot

    def reset_generation(self, *member_id: Any, **named: Any) -> None:
        super().reset_generation(*member_id, **named)
        self.rejoining = False  # or a member that is put out during a join keeps its partitions

    def _handle_heartbeat_response(self, *response: Any) -> None:
        try:
            super()._handle_heartbeat_response(*response)
        except errors.FencedInstanceIdError:
            self.request_rejoin()  # which fails aloud; or it would read on beside its successor
            raise
