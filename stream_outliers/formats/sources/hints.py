"""Pointing out what a file holds that the settings do not use. Nothing here changes an event."""

from shlex import quote

import numpy as np

from stream_outliers.arrays import Floats
from stream_outliers.batch import Batch
from stream_outliers.config.reading import Reading
from stream_outliers.formats import names
from stream_outliers.formats.cells import columns
from stream_outliers.formats.cells.columns import Texts
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.sources.chunks import Chunk, message_columns
from stream_outliers.formats.tables.own_time import UNUSED_TIME, likely_times

_SAMPLE_ROWS = 2000
_LONGEST_LINE = 4096
_RECURS = "a number recurs far from all others; if it stands for no value, pass --missing {}"
_MOST_COLUMNS = 64
_FEWEST_CODES, _FEWEST_VALUES = 3, 8
_KEY_NAMES = {"", "key", "device", "sensor", "host", "machine", "meter", "station", "node", "mote"}
_KEY_NAMES |= {"asset", "tag", "card", "account", "customer", "user", "product", "entity", "series"}
_KEY_NAMES |= {"channel", "instance", "location", "site", "room", "symbol", "ticker", "topic"}


class Hints:
    """Sees each chunk of one file. `asked` are the settings as the user gave them."""

    def __init__(self, asked: Reading, choices: Choices) -> None:
        self._asked, self._choices = asked, choices
        self._lone_keys: dict[str, str] | None = None  # columns with one value so far

    def see(self, chunk: Chunk, batches: list[Batch]) -> None:
        if self._lone_keys is None:
            self._lone_keys = {}
            self._see_first(chunk, batches, self._lone_keys)
        for batch in filter(len, batches[:1]):
            for code in filter(None, map(_missing_code, batch.values.T[:_MOST_COLUMNS])):
                self._choices.tell(_RECURS, [columns.cell_text(code)])
        if self._lone_keys and len(chunk.positions):
            last = _sample(chunk, slice(-1, None))
            for name, cell in self._lone_keys.items():
                if name in last and last[name][0].as_py().strip() not in (cell, ""):
                    self._suggest_key(name)
                    break

    def _see_first(self, chunk: Chunk, batches: list[Batch], lone_keys: dict[str, str]) -> None:
        asked, table = self._asked, _sample(chunk, slice(_SAMPLE_ROWS))
        pair = Roles(asked).pair(table)
        if not (pair or isinstance(chunk.content, list)):
            mentioned = [*asked.ignore, *(n for n, rule in asked.field.items() if not rule.ratio)]
            known = [*table, *asked.tallies, *(part for name in table for part in name.split(","))]
            absent = [name for name in mentioned if not names.matches(name, known)]
            self._choices.tell("the settings mention {}, but no column has that name", absent)
        events = [batch for batch in batches if len(batch)]
        untimed = events and all(np.isnan(batch.times).all() for batch in events)
        if untimed and asked.time is None and (places := likely_times(asked, table)):
            self._choices.tell(UNUSED_TIME, [quote(",".join(places[0]))])
        if events and not any(key for batch in events for key in batch.keys):
            for name in table:
                if name in (pair or ()) or not _is_named_like_a_key(name):
                    continue
                cells, codes = columns.distinct(table[name])
                if len(cells) == 1:
                    lone_keys[name] = cells[0].strip()
                elif len(cells) <= len(codes) / 2:
                    self._suggest_key(name)
                    return

    def _suggest_key(self, name: str) -> None:
        self._choices.tell("if the rows are of several series, pass --key {}", [quote(name)])
        self._lone_keys = {}


def _sample(chunk: Chunk, rows: slice) -> dict[str, Texts]:
    if isinstance(chunk.content, list):
        short = [line for line in chunk.content[rows][:200] if len(line) <= _LONGEST_LINE]
        table = message_columns(short)
    else:
        table = {name: column[rows] for name, column in chunk.content.items()}
    return {name: columns.as_texts(column) for name, column in table.items()}


def _is_named_like_a_key(name: str) -> bool:
    word = names.folded(name.rpartition(".")[2])
    return word.removesuffix("id").removesuffix("name") in _KEY_NAMES


def _missing_code(column: Floats) -> float | None:
    """A whole number that recurs, further from all other values than they are from each other."""
    for code in (np.fmin.reduce(column), np.fmax.reduce(column)):
        if code and code % 1 == 0 and np.count_nonzero(column == code) >= _FEWEST_CODES:
            others = np.unique(column[(column != code) & ~np.isnan(column)])
            if len(others) >= _FEWEST_VALUES and abs(others - code).min() > np.ptp(others) / 2:
                return float(code)
    return None
