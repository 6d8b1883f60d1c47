"""Partial windows wait here until the slowest source has closed them."""

from math import inf

from msgspec import Struct

from stream_outliers.windows.cells import Cells, fullest, joined
from stream_outliers.windows.grid import NEVER, Grid
from stream_outliers.windows.messages import Message, Report, Tick

_MOST_PIECES = 64  # that begin with one window, before their repeats are dropped


class Source(Struct):
    closed: int = NEVER
    idle_until: int = NEVER  # it had nothing to add to the windows before this one
    reach: float = -inf
    stride: float = 0.0
    flushed: int = -1
    last_reach: float = -inf


class Standing(Struct):
    """How far the sources and the stream have come."""

    sources: list[Source] = []
    closed: int = NEVER  # earlier windows have been given out
    whole_from: int = NEVER  # earlier ones that are still to come may lack events
    live_from: int = -NEVER  # earlier ones are history, which raises no alert
    is_live: bool = False  # the history is over
    idle_time: float = -inf  # of the latest tick that found all sources idle

    @property
    def front(self) -> float:
        """The latest time that any source believes."""
        return max((source.reach for source in self.sources), default=-inf)

    @property
    def stride(self) -> float:
        """The usual step between events, on the busiest source."""
        return min((source.stride for source in self.sources if source.stride), default=0.0)


class Merger:
    def __init__(self, grid: Grid) -> None:
        self._grid, self.standing = grid, Standing()
        self._held: dict[int, list[Cells]] = {}  # by their first window
        self.nbytes = 0

    @property
    def held(self) -> list[Cells]:
        return [cells for pieces in self._held.values() for cells in pieces]

    def take(self, message: Message) -> None:
        if isinstance(message.news, Tick):
            self._tick(message.news)
        else:
            self._report(message.news, message.cells)

    def would_alter_closed(self, message: Message) -> bool:
        """Whether it would change windows that have closed, unless they are released first."""
        report, sources, closed = message.news, self.standing.sources, self._closed_by_now()
        if isinstance(report, Tick) or closed <= self.standing.closed:
            return False
        if max(report.sources, report.source + 1) > len(sources):
            return True
        own = sources[report.source].closed
        return report.whole_from > own or (own < closed and len(message.cells) > 0)

    def hold(self, cells: Cells) -> None:
        if len(cells):
            pieces = self._held.setdefault(int(cells.heads["window"].min()), [])
            pieces.append(cells)
            self.nbytes += cells.nbytes
            if len(pieces) > _MOST_PIECES:
                self._drop_repeats(pieces)

    def release(self) -> Cells | None:
        """The cells of the windows that have closed since the last call; None if none has.

        Cells that came too late for an earlier call are among them.
        """
        standing, closed = self.standing, self._closed_by_now()
        if closed <= standing.closed:
            return None
        standing.closed = closed
        firsts = [first for first in self._held if first < closed]
        due = [cells for first in firsts for cells in self._held.pop(first)]
        self.nbytes -= sum(cells.nbytes for cells in due)
        cells = joined(due)
        self.hold(cells.take(cells.heads["window"] >= closed))
        return cells.take(cells.heads["window"] < closed)

    def shrink_to(self, most_bytes: float) -> int:
        """Give up the oldest windows, if a source lags so far that the others' fill the memory.

        Cells that lie past all clocks go first. Returns the number of events given up.
        """
        for pieces in self._held.values() if self.nbytes > most_bytes else ():
            self._drop_repeats(pieces)
        if self.nbytes <= most_bytes:
            return 0
        standing, held, front = self.standing, self.held, self._grid.index(self.standing.front)
        self._held, self.nbytes = {}, 0
        events = sum(int(cells.heads["unsent"].sum()) for cells in held)
        for cells in sorted(held, key=lambda each: -each.heads["window"].min()):
            if (
                self.nbytes + cells.nbytes <= 0.75 * most_bytes
                and cells.heads["window"].min() <= front
            ):
                self.hold(cells)
                events -= int(cells.heads["unsent"].sum())
            elif len(lost := cells.heads["window"][cells.heads["window"] <= front]):
                standing.whole_from = max(standing.whole_from, int(lost.max()) + 1)
        return events

    def _closed_by_now(self) -> int:
        return min((max(s.closed, s.idle_until) for s in self.standing.sources), default=NEVER)

    def _drop_repeats(self, pieces: list[Cells]) -> None:
        """An open window is sent again and again as it fills."""
        if len(pieces) > 1:
            self.nbytes -= sum(cells.nbytes for cells in pieces)
            pieces[:] = [fullest(joined(pieces))]
            self.nbytes += pieces[0].nbytes

    def _report(self, report: Report, cells: Cells) -> None:
        standing = self.standing
        missing = max(report.sources, report.source + 1) - len(standing.sources)
        standing.sources += [Source() for _ in range(missing)]
        source = standing.sources[report.source]
        if report.whole_from > source.closed:
            standing.whole_from = max(standing.whole_from, report.whole_from)
        self.hold(cells.take(cells.heads["window"] >= source.closed))
        source.closed = max(source.closed, report.closed)
        if report.reach >= source.reach:
            source.reach, source.stride = report.reach, report.stride
        if report.flushed >= 0:
            source.flushed, source.last_reach = report.flushed, report.last_reach
        standing.live_from = min(standing.live_from, report.live_from)

    def _tick(self, tick: Tick) -> None:
        standing, until = self.standing, self._grid.closed_by(tick.time)
        idle = [source for number, source in enumerate(standing.sources) if number in tick.idle]
        for source in idle:
            source.idle_until = max(source.idle_until, until)
        if idle and len(idle) == len(standing.sources):
            standing.idle_time = max(standing.idle_time, tick.time)
            standing.live_from = min(standing.live_from, self._grid.index(standing.front))
