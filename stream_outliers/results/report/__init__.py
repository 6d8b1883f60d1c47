"""The report: every key's series, expected band and incidents, in one page."""

from stream_outliers.results.report.collector import ScanReport

__all__ = ["ScanReport"]
