"""What a detector keeps for a whole partition, such as the baselines that all cards lean on."""

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.detectors.contract import Detector
from stream_outliers.engine.keys.fields import ABSENT, FieldTable


class SharedState:
    """For each partition, a record for each field by its name, and under None one of its own."""

    def __init__(self, detector: Detector, fields: FieldTable) -> None:
        self._detector, self._fields = detector, fields
        self.is_used = bool(detector.shared_type.itemsize or detector.shared_field_type.itemsize)
        self.of_partition: dict[int, dict[str | None, np.ndarray]] = {}

    def record(self, partition: int, name: str | None) -> np.ndarray:
        """An array of one, which never moves."""
        records, detector = self.of_partition.setdefault(partition, {}), self._detector
        if name not in records:
            kind = detector.shared_type if name is None else detector.shared_field_type
            records[name] = np.zeros(1, kind)
        return records[name]

    def addresses(self, partitions: Ints, numbers: Ints) -> Ints:
        """`Runs.shared`, for keys on these partitions that have these fields."""
        names = [*self._fields.names, None]
        numbers = np.column_stack([numbers, np.full(len(numbers), len(names) - 1)])
        places = partitions[:, None].astype(np.int64) * len(names) + numbers
        places[numbers == ABSENT] = -1
        table = np.zeros(places.max() + 2, np.int64)
        table[places], table[-1] = 1, 0
        for place in np.flatnonzero(table).tolist():
            partition, number = divmod(place, len(names))
            table[place] = self.record(partition, names[number]).ctypes.data
        return table[places]
