"""How many messages to take in one poll, so that the work between polls is bounded by time."""

from stream_outliers.kafka.clients.interface import BATCH_MESSAGES

_AIM_SECONDS, _LONGEST_AIM_SECONDS = 0.08, 2.0
_FEWEST, _FIRST = 8, 128
# A river model costs nothing while keys warm up, and then perhaps a thousand times as much.
_MOST_FOR_RIVER = 256
_MOST_WHILE_SAVING = 192


class Pacing:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        """Feel the way again, as the cost of a message is about to change."""
        self.limit, self._aim = _FIRST, _AIM_SECONDS

    def hold_back(self) -> None:
        """While a snapshot is under way, each message may first cost a copy of its key's state."""
        self.limit = min(self.limit, _MOST_WHILE_SAVING)

    def note(self, messages: int, seconds: float, has_river: bool) -> None:
        if seconds < _AIM_SECONDS:
            self._aim = _AIM_SECONDS
        elif seconds > self._aim and self.limit == _FEWEST:
            # Smaller batches no longer help, and would only multiply what each costs in any case.
            self._aim = min(2 * seconds, _LONGEST_AIM_SECONDS)
        if messages >= self.limit or seconds > self._aim:
            fitting = int(messages * self._aim / max(seconds, 1e-6))
            most = _MOST_FOR_RIVER if has_river else BATCH_MESSAGES
            self.limit = max(min(fitting, 2 * self.limit, most), _FEWEST)
