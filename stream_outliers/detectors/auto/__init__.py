"""The default detector: cheap views of each field, and a judge that weighs them."""

from stream_outliers.config.detector import DetectorSettings
from stream_outliers.detectors.contract import Detector


def build(settings: DetectorSettings) -> Detector:
    """The adaptive detector, or the frozen baseline. Only the chosen one is compiled."""
    if settings.baseline:
        from stream_outliers.detectors.baseline import FrozenBaseline

        return FrozenBaseline(settings.baseline)
    from stream_outliers.detectors.auto.detector import AutoDetector

    return AutoDetector()
