"""What our river detectors share: dicts, arrays and data frames become rows of named fields."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from math import isfinite, isnan, nan
from typing import Any, NamedTuple

import msgspec
import numpy as np
from river import base

from stream_outliers.arrays import Floats
from stream_outliers.batch import LARGEST, MAX_FIELDS
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.config.mistakes import describe_mistake
from stream_outliers.errors import InputError
from stream_outliers.jit import inlined


class _Column(NamedTuple):
    """The name of an array's column, until a dict or a data frame gives it a real one."""

    position: int


def checked_settings(detector: str, **options: Any) -> DetectorSettings:
    """Arguments go through the same checks as the configuration file."""
    plain = {name: x.item() if isinstance(x, np.generic) else x for name, x in options.items()}
    try:
        return msgspec.convert({"type": detector, **plain}, DetectorSettings)
    except msgspec.ValidationError as error:
        raise InputError(describe_mistake(str(error), None, "")) from None


def _number(name: Hashable, value: Any) -> float:
    try:
        number = nan if value is None else float(value)
    except OverflowError:
        return nan
    except (TypeError, ValueError):
        raise InputError(f"field {name!r} must be a number, not {value!r}") from None
    return number if isfinite(number) else nan


@inlined
def usable(value: float) -> float:
    """A value as the engine takes it: NaN if it is not finite."""
    return min(max(value, -LARGEST), LARGEST) if isfinite(value) else nan


class RowDetector(base.AnomalyDetector):
    """Fields are matched by name, and one is watched from the first time it is learned."""

    def __init__(self) -> None:
        self._fields: list[Hashable] = []
        self._row, self._score = np.empty((1, 0)), np.empty(1)

    @abstractmethod
    def _add_fields(self, count: int) -> None:
        """Make room for `count` more fields, which are already in `_fields`."""

    @abstractmethod
    def _advance(self, rows: Floats, scores: Floats, score: bool, learn: bool) -> None:
        """Score each row and then learn it, or only one of the two."""

    def score_one(self, x: Mapping[Any, Any]) -> float:
        """How strange `x` is, or 0.0 while warming up. The detector does not change."""
        if not self._read(x, learning=False):
            return 0.0
        self._advance(self._row, self._score, True, False)
        return self._score.item()

    def learn_one(self, x: Mapping[Any, Any]) -> None:
        if self._read(x, learning=True):
            self._advance(self._row, self._score, False, True)

    def score_and_learn(self, rows: Any) -> Floats:
        """Score each row and then learn it: (n, d), (n,) or a data frame in, and (n,) out."""
        names = getattr(rows, "column_names", getattr(rows, "columns", None))
        try:
            # numpy cannot convert the missing values of pandas' nullable types by itself.
            plain = rows.to_numpy(np.float64, na_value=nan) if hasattr(rows, "iloc") else rows
            table = np.asarray(plain, np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"rows must hold only numbers: {error}") from None
        table = table[:, None] if table.ndim == 1 else table
        if table.ndim != 2 or not table.shape[1]:
            raise InputError(f"rows must have the shape (events, fields), not {table.shape}")
        scores = np.zeros(len(table))
        if len(table):
            table = self._in_field_order(table, None if names is None else list(names))
            self._advance(np.require(table, requirements=("C", "W")), scores, True, True)
        return scores

    def _in_field_order(self, table: Floats, names: list[Hashable] | None) -> Floats:
        width = table.shape[1]
        if names is None:
            if self._fields and width != len(self._fields):
                raise InputError(f"rows have {width} fields, but {len(self._fields)} were learned")
            names = self._fields or [_Column(position) for position in range(width)]
        if len(set(names)) < width:
            raise InputError("two columns have the same name")
        self._name_columns(names)
        self._watch(names)
        if names == self._fields:
            return table
        ordered = np.full((len(table), len(self._fields)), nan)
        ordered[:, [self._fields.index(name) for name in names]] = table
        return ordered

    def _read(self, x: Mapping[Any, Any], learning: bool) -> bool:
        """Put `x` in `_row`, and say whether there is any field to look at."""
        try:
            if len(x) == len(self._fields):
                self._row[0] = [x[name] for name in self._fields]
                return len(x) > 0
        except (LookupError, TypeError, ValueError, OverflowError):
            pass
        if not hasattr(x, "items"):
            raise InputError(f"an event must be a dict of fields, not {type(x).__name__}")
        numbers = {name: _number(name, value) for name, value in x.items()}
        self._name_columns(list(numbers))
        if learning:
            self._watch([name for name, number in numbers.items() if not isnan(number)])
        self._row[0] = [numbers.get(name, nan) for name in self._fields]
        return bool(self._fields)

    def _name_columns(self, names: Sequence[Hashable]) -> None:
        if names and self._fields and isinstance(self._fields[0], _Column):
            if len(names) != len(self._fields):
                raise InputError(
                    f"{len(self._fields)} columns were learned from an array, so the first "
                    f"named event needs as many fields, not {len(names)}"
                )
            self._fields = list(names)

    def _watch(self, names: Sequence[Hashable]) -> None:
        known = set(self._fields)
        if new := [name for name in names if name not in known]:
            if len(known) + len(new) > MAX_FIELDS:
                raise InputError(f"a detector watches at most {MAX_FIELDS} fields")
            self._fields += new
            self._row = np.empty((1, len(self._fields)))
            self._add_fields(len(new))
