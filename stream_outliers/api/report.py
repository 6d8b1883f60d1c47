"""A report that a notebook can show."""

from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path

from stream_outliers.charts.page import in_frame


@dataclass(frozen=True, repr=False)
class Report:
    """A page of charts that needs no network. A notebook shows it inline, `height` pixels high."""

    headline: str
    html: str
    height: int

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file."""
        Path(path).write_bytes(self.html.encode())

    def __repr__(self) -> str:
        return f"<Report: {self.headline}>"

    def _repr_html_(self) -> str:
        # A notebook that is not trusted shows no frame, so the headline stands outside it.
        return f"<p>{escape(self.headline)}</p>{in_frame(self.html, self.height)}"
