"""What the demo shows: colours and a status line on a terminal, one plain line each elsewhere."""

import logging
from typing import Self

import numpy as np
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from stream_outliers.alert import Alert
from stream_outliers.arrays import Floats
from stream_outliers.text import printable

log = logging.getLogger(__name__)

_COLOURS = {"point": "red", "contextual": "yellow", "collective": "magenta"}
_BARS = "▁▂▃▄▅▆▇█"
_STATUS_WIDTH = 11


def sparkline(values: Floats) -> str:
    heights = np.interp(values, (np.nanmin(values), np.nanmax(values)), (0, len(_BARS) - 1))
    return "".join(" " if np.isnan(height) else _BARS[round(height)] for height in heights)


class Screen:
    """Standard output. Keys and field names pass through `printable` and are never markup."""

    def __init__(self) -> None:
        self._console = console = Console(highlight=False)
        self._is_terminal = console.is_terminal and not console.is_dumb_terminal
        self._has_unicode = console.encoding.startswith("utf")
        self._status = console.status("starting", spinner="dots" if self._has_unicode else "line")
        self._is_starting = True

    def __enter__(self) -> Self:
        if self._is_terminal:
            self._status.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._status.stop()

    def note(self, text: str) -> None:
        """A note of the daemon's. On a terminal, those of its start pass by in the status line."""
        if self._is_starting and self._is_terminal:
            self.status(text)
        else:
            log.info("%s", text)

    def status(self, text: str) -> None:
        self._status.update(Text(printable(text), "dim"))

    def welcome(self, introduction: str, addresses: dict[str, str]) -> None:
        self._is_starting = False
        self._print(Text(printable(introduction) + "\n", "bold"))
        for name, address in addresses.items():
            self._print(Text.assemble(f"  {name:<{_STATUS_WIDTH}}", (address, "cyan")))
        self._print(Text("\nIncidents, as they are read back from the alerts topic:\n"))

    def remark(self, when: str, what: str) -> None:
        self._print(Text(f"{when}  {'simulator':<{_STATUS_WIDTH}}{what}", "dim"))

    def alert(self, when: str, alert: Alert, recent_values: Floats | None) -> None:
        is_resolved = alert.status == "resolved"
        colour = "green" if is_resolved else _COLOURS[alert.kind]
        line = Text.assemble(
            (f"{when}  ", "dim"),
            (f"{alert.status:<{_STATUS_WIDTH}}", colour if is_resolved else f"bold {colour}"),
            (f"{printable(alert.key)}  " if alert.key else "", "" if is_resolved else "bold"),
            (alert.kind, "dim" if is_resolved else colour),
        )
        if is_resolved:
            self._print(line.append(f", {alert.outcome}", "dim"))
            return
        line.append(f" ({alert.reason}, score {alert.score:,.1f})", "dim")
        line.append(" critical" * (alert.severity == "critical"), "bold red")
        summary = Text(printable(alert.summary))
        if not self._is_terminal:
            self._print(line.append(": ") + summary)
            return
        explanation, indent = [summary], len(when) + 2 + _STATUS_WIDTH
        if recent_values is not None and self._has_unicode:
            explanation.append(Text(sparkline(recent_values), colour))
        self._print(line)
        self._console.print(Padding(Text("\n").join(explanation), (0, 0, 0, indent), expand=False))

    def farewell(self, text: str) -> None:
        self._status.stop()
        self._print(Text(f"\n{printable(text)}", "bold"))

    def _print(self, text: Text) -> None:
        self._console.print(text, soft_wrap=not self._is_terminal)
