"""Where windows begin and end. A window is known by its index, counted from the epoch."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.config.reading import Reading
from stream_outliers.engine.timing.zones import local_times

NEVER = -(1 << 40)  # an index before all others

_HOUR, _WEEK = 3600, 7 * 86_400
_FAR = 1e12  # seconds; no calendar reaches so far
_FIRST_MONDAY = 4 * 86_400
_LEAST_LATENESS, _MOST_LATENESS, _PEERS_LATENESS = 5.0, 300.0, 60.0


class Grid:
    """Peers without `every` get windows of a second, of which `rounds.py` makes longer ones."""

    def __init__(self, reading: Reading) -> None:
        self.every = every = float(reading.every or 1)
        usual = min(max(every, _LEAST_LATENESS), _MOST_LATENESS)
        usual = usual if reading.every else _PEERS_LATENESS
        self.lateness = usual if reading.lateness is None else float(reading.lateness)
        # Windows of several hours follow the local clock. Summer time cannot skip a whole one.
        self._zone = reading.timezone if every > _HOUR and every % _HOUR == 0 else "UTC"
        self._origin = _FIRST_MONDAY if every == _WEEK else 0

    def indexes(self, times: Floats) -> Ints:
        """Of the windows that hold these times, which may be minus infinity."""
        local = local_times(np.clip(times, -_FAR, _FAR), self._zone)
        return np.floor((local - self._origin) / self.every).astype(np.int64)

    def index(self, time: float) -> int:
        return int(self.indexes(np.array([time]))[0]) if time > -_FAR else NEVER

    def closed_by(self, clock: float) -> int:
        """The first window that is still open when a clock shows this."""
        return self.index(clock - self.lateness)

    def starts(self, indexes: Ints) -> Floats:
        seconds = indexes * self.every + self._origin
        if self._zone == "UTC":
            return seconds
        epoch = datetime(1970, 1, 1, tzinfo=ZoneInfo(self._zone))
        return np.array(
            [(epoch + timedelta(seconds=each)).timestamp() for each in seconds.tolist()]
        )
